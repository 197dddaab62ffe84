//! `out += a b`, with the lanes along the rows of `b`.

use super::operands::{Operands, prefetch};
use crate::numeric::simd::{LANES, Pack, Simd};
use crate::vectorized;

vectorized! {
    pub fn multiply[simd](operands: Operands, rows: usize, width: usize) {
        // Only AVX-512 holds a pack in one register, and has room for many sums.
        let roomy = S::F64_LANES == LANES;
        let mut row = 0;
        while row < rows {
            row += match rows - row {
                8.. if roomy => strip::<S, 8>(simd, &operands, row, width, true),
                6.. => strip::<S, 6>(simd, &operands, row, width, roomy),
                4.. => strip::<S, 4>(simd, &operands, row, width, roomy),
                2.. => strip::<S, 2>(simd, &operands, row, width, true),
                _ => strip::<S, 1>(simd, &operands, row, width, true),
            };
        }
    }
}

#[inline(always)]
fn strip<S: Simd, const R: usize>(
    s: S,
    o: &Operands,
    row: usize,
    width: usize,
    wide: bool,
) -> usize {
    let (mut column, all) = (0, Pack::last_lanes(s, LANES));
    while column < width {
        column += match (width - column) / LANES {
            3 | 5.. if wide => block::<S, R, 3>(s, o, row, column, all),
            2.. if wide => block::<S, R, 2>(s, o, row, column, all),
            1.. => block::<S, R, 1>(s, o, row, column, all),
            // A last, partial pack overlaps the one before, whose lanes were counted already.
            0 => block::<S, R, 1>(s, o, row, width - LANES, Pack::last_lanes(s, width - column)),
        };
    }
    R
}

/// `R` rows by `P` packs of the product, summed in registers.
#[inline(always)]
#[allow(clippy::needless_range_loop)]
fn block<S: Simd, const R: usize, const P: usize>(
    simd: S,
    o: &Operands,
    row: usize,
    column: usize,
    lanes: Pack<S>,
) -> usize {
    let mut sums = [[Pack::splat(simd, 0.0); P]; R];
    // SAFETY: `add_thin` checked the shapes, and `strip` keeps the block inside them.
    unsafe {
        let mut a = o.a.wrapping_offset(row as isize * o.a_down);
        let mut b = o.b.wrapping_add(column);
        for step in 0..o.depth {
            if column == 0 {
                prefetch(a.wrapping_offset(o.ahead[step % LANES]));
            }
            let mut right = [Pack::splat(simd, 0.0); P];
            for k in 0..P {
                right[k] = load(simd, b.add(k * LANES));
                if let Some(later) = o.later {
                    prefetch(b.wrapping_add(k * LANES).wrapping_offset(later));
                } else if P == 3 || (P == 1 && S::F64_LANES < LANES) {
                    // The processor does not foresee the next pack of so many rows at once.
                    prefetch(b.wrapping_add((k + 4 * P) * LANES));
                }
            }
            for i in 0..R {
                let left = Pack::splat(simd, *a.offset(o.a_rows[i]));
                for k in 0..P {
                    sums[i][k] = left.mul_add(right[k], sums[i][k]);
                }
            }
            (a, b) = (a.wrapping_offset(o.a_across), b.wrapping_offset(o.b_down));
        }
        for i in 0..R {
            for k in 0..P {
                let out = o.out.offset((row + i) as isize * o.out_down).add(column + k * LANES);
                out.cast::<[f64; LANES]>().write(sums[i][k].mul_add(lanes, load(simd, out)).lanes);
            }
        }
    }
    P * LANES
}

/// # Safety
/// Eight values from `address` on must be readable.
#[inline(always)]
unsafe fn load<S: Simd>(simd: S, address: *const f64) -> Pack<S> {
    Pack::new(simd, unsafe { address.cast::<[f64; LANES]>().read() })
}
