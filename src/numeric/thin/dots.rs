//! `out += a b'`, with the lanes along the rows of both.

use super::operands::{Operands, prefetch};
use crate::numeric::simd::{LANES, Pack, Simd};
use crate::vectorized;

vectorized! {
    pub fn dots[simd](operands: Operands, rows: usize, columns: usize) {
        let mut row = 0;
        while row < rows {
            row += match rows - row {
                4.. if S::F64_LANES == LANES => strip::<S, 4>(simd, &operands, row, columns),
                3.. if !matches!(columns, 5..8) => strip::<S, 3>(simd, &operands, row, columns),
                2.. => strip::<S, 2>(simd, &operands, row, columns),
                _ => strip::<S, 1>(simd, &operands, row, columns),
            };
        }
    }
}

#[inline(always)]
fn strip<S: Simd, const R: usize>(simd: S, o: &Operands, row: usize, columns: usize) -> usize {
    let mut column = 0;
    while column < columns {
        column += match columns - column {
            6 | 7 if R != 3 => block::<S, R, 6>(simd, o, row, column),
            4.. => block::<S, R, 4>(simd, o, row, column),
            2.. => block::<S, R, 2>(simd, o, row, column),
            _ => block::<S, R, 1>(simd, o, row, column),
        };
    }
    R
}

/// The products of `R` rows of `a` with `K` rows of `b`. Each sum is one register, not a pack, so
/// that more of them fit.
#[inline(always)]
#[allow(clippy::needless_range_loop)]
fn block<S: Simd, const R: usize, const K: usize>(
    simd: S,
    o: &Operands,
    row: usize,
    column: usize,
) -> usize {
    let (lanes, zero) = (S::F64_LANES, simd.splat_f64s(0.0));
    let mut sums = [[zero; K]; R];
    // SAFETY: `add_dots` checked the shapes, and `strip` keeps the block inside them.
    unsafe {
        let (a, b) = (o.a.offset(row as isize * o.a_down), o.b.offset(column as isize * o.b_down));
        let (last, fresh) = (o.depth - lanes, Pack::last_lanes(simd, o.depth % lanes).lanes);
        let fresh = register::<S>(fresh.as_ptr().add(LANES - lanes));
        for k in 0..K {
            let right = simd.mul_f64s(register::<S>(b.offset(o.b_rows[k]).add(last)), fresh);
            for i in 0..R {
                sums[i][k] = simd.mul_f64s(register::<S>(a.offset(o.a_rows[i]).add(last)), right);
            }
        }
        for step in 0..o.depth / lanes {
            let (a, b) = (a.add(step * lanes), b.add(step * lanes));
            let mut left = [zero; R];
            for i in 0..R {
                left[i] = register::<S>(a.offset(o.a_rows[i]));
                prefetch(a.wrapping_offset(o.a_rows[R]).wrapping_offset(o.a_rows[i]));
            }
            for k in 0..K {
                let right = register::<S>(b.offset(o.b_rows[k]));
                for i in 0..R {
                    sums[i][k] = simd.mul_add_e_f64s(left[i], right, sums[i][k]);
                }
            }
        }
        for i in 0..R {
            for k in 0..K {
                let out = o.out.offset((row + i) as isize * o.out_down).add(column + k);
                *out += simd.reduce_sum_f64s(sums[i][k]);
            }
        }
    }
    K
}

/// # Safety
/// A register's worth of values from `address` on must be readable.
#[inline(always)]
unsafe fn register<S: Simd>(address: *const f64) -> S::f64s {
    unsafe { address.cast::<S::f64s>().read_unaligned() }
}
