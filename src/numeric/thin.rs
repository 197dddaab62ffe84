//! Products with a thin matrix, which read the large operand once and in place.
//!
//! A general matrix product first copies its operands into panels. With a few columns that copy
//! costs more than the arithmetic.

use ndarray::{Array2, ArrayRef1, ArrayRef2, Axis};

use crate::numeric::linalg::add_product;
use crate::numeric::simd::{LANES, Pack, Simd};
use crate::numeric::vectors::times_each_row;
use crate::vectorized;

/// `out += a b`. It is quick when the rows of `b` and `out` are contiguous, and fill a pack.
pub fn add_thin(out: &mut ArrayRef2<f64>, a: &ArrayRef2<f64>, b: &ArrayRef2<f64>) {
    add_thin_and_fetch(out, a, b, None);
}

/// The same, and meanwhile asks memory for the values that lie `later` beyond those of `b`.
pub fn add_thin_and_fetch(
    out: &mut ArrayRef2<f64>,
    a: &ArrayRef2<f64>,
    b: &ArrayRef2<f64>,
    later: Option<isize>,
) {
    assert!(out.dim() == (a.nrows(), b.ncols()) && a.ncols() == b.nrows());
    let width = b.ncols();
    if width < LANES || b.strides()[1] != 1 || out.strides()[1] != 1 {
        return add_product(out, 1.0, a, b);
    }
    multiply(Operands { later, ..Operands::new(out, a, b) }, a.nrows(), width);
}

/// `out += a b'`. It is quick when the rows of `a` and `b` are contiguous, and long.
pub fn add_dots(out: &mut ArrayRef2<f64>, a: &ArrayRef2<f64>, b: &ArrayRef2<f64>) {
    assert!(out.dim() == (a.nrows(), b.nrows()) && a.ncols() == b.ncols());
    if a.ncols() < LANES || [a.strides()[1], b.strides()[1], out.strides()[1]] != [1; 3] {
        return add_product(out, 1.0, a, &b.t());
    }
    dots(Operands::new(out, a, b), a.nrows(), b.nrows());
}

/// `a` diag(`weights`) `b'`, for matrices with long rows.
pub fn weighted_dots(
    a: &ArrayRef2<f64>,
    weights: &ArrayRef1<f64>,
    b: &ArrayRef2<f64>,
) -> Array2<f64> {
    const RUN: usize = 512;
    let mut out = Array2::zeros((a.nrows(), b.nrows()));
    let runs = a.axis_chunks_iter(Axis(1), RUN).zip(b.axis_chunks_iter(Axis(1), RUN));
    for ((a, b), weights) in runs.zip(weights.axis_chunks_iter(Axis(0), RUN)) {
        add_dots(&mut out, &times_each_row(&a, &weights), &b);
    }
    out
}

/// Asks for the cache line at `address`, which need not be valid.
#[inline(always)]
pub fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch reads nothing, and never faults.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    let _ = address;
}

struct Operands {
    out: *mut f64,
    out_down: isize,
    a: *const f64,
    a_down: isize,
    a_across: isize,
    b: *const f64,
    b_down: isize,
    depth: usize,
    /// The offsets of the first rows of `a` and `b`.
    a_rows: [isize; LANES],
    b_rows: [isize; LANES],
    /// Where to prefetch from, relative to the value of `a` in use, for eight steps in turn.
    ahead: [isize; LANES],
    later: Option<isize>,
}

impl Operands {
    fn new(out: &mut ArrayRef2<f64>, a: &ArrayRef2<f64>, b: &ArrayRef2<f64>) -> Self {
        let (a_down, a_across, b_down) = (a.strides()[0], a.strides()[1], b.strides()[0]);
        // Opaque, or the compiler derives each address from the last, in one slow chain.
        let rows = |down| std::hint::black_box(std::array::from_fn(|i| i as isize * down));
        // The next strip of rows, or a later part of each column.
        let ahead = |i| a_down * if a_across == 1 { (LANES + i) as isize } else { 32 };
        Self {
            out_down: out.strides()[0],
            out: out.as_mut_ptr(),
            a: a.as_ptr(),
            a_down,
            a_across,
            b: b.as_ptr(),
            b_down,
            depth: a.ncols(),
            a_rows: rows(a_down),
            b_rows: rows(b_down),
            ahead: std::array::from_fn(ahead),
            later: None,
        }
    }
}

/// # Safety
/// Eight values from `address` on must be readable.
#[inline(always)]
unsafe fn load<S: Simd>(simd: S, address: *const f64) -> Pack<S> {
    Pack::new(simd, unsafe { address.cast::<[f64; LANES]>().read() })
}

/// # Safety
/// A register's worth of values from `address` on must be readable.
#[inline(always)]
unsafe fn register<S: Simd>(address: *const f64) -> S::f64s {
    unsafe { address.cast::<S::f64s>().read_unaligned() }
}

vectorized! {
    fn multiply[simd](operands: Operands, rows: usize, width: usize) {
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

vectorized! {
    fn dots[simd](operands: Operands, rows: usize, columns: usize) {
        let mut row = 0;
        while row < rows {
            row += match rows - row {
                4.. if S::F64_LANES == LANES => dots_strip::<S, 4>(simd, &operands, row, columns),
                3.. if !matches!(columns, 5..8) => dots_strip::<S, 3>(simd, &operands, row, columns),
                2.. => dots_strip::<S, 2>(simd, &operands, row, columns),
                _ => dots_strip::<S, 1>(simd, &operands, row, columns),
            };
        }
    }
}

#[inline(always)]
fn dots_strip<S: Simd, const R: usize>(simd: S, o: &Operands, row: usize, columns: usize) -> usize {
    let mut column = 0;
    while column < columns {
        column += match columns - column {
            6 | 7 if R != 3 => dots_block::<S, R, 6>(simd, o, row, column),
            4.. => dots_block::<S, R, 4>(simd, o, row, column),
            2.. => dots_block::<S, R, 2>(simd, o, row, column),
            _ => dots_block::<S, R, 1>(simd, o, row, column),
        };
    }
    R
}

/// The products of `R` rows of `a` with `K` rows of `b`. Each sum is one register, not a pack, so
/// that more of them fit.
#[inline(always)]
#[allow(clippy::needless_range_loop)]
fn dots_block<S: Simd, const R: usize, const K: usize>(
    simd: S,
    o: &Operands,
    row: usize,
    column: usize,
) -> usize {
    let (lanes, zero) = (S::F64_LANES, simd.splat_f64s(0.0));
    let mut sums = [[zero; K]; R];
    // SAFETY: `add_dots` checked the shapes, and `dots_strip` keeps the block inside them.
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

#[cfg(test)]
mod tests {
    use ndarray::s;

    use super::*;
    use crate::numeric::vectors::turned;

    #[test]
    fn thin_products_match_plain_ones() {
        crate::numeric::simd::on_every_instruction_set(check_thin);
    }

    fn check_thin() {
        let example = |rows, columns| {
            Array2::from_shape_fn((rows, columns), |(i, j)| {
                ((3 * i * i + 7 * j + i * j) as f64).sin()
            })
        };
        for rows in 0..22 {
            for width in [0, 1, 3, 6, 7, 8, 13, 16, 24, 32, 59] {
                let (a, other, b) = (example(rows, 13), example(13, rows), example(13, width));
                for a in [a.view(), other.t(), a.slice(s![..;-1, ..;-1])] {
                    let mut out = -a.dot(&b);
                    add_thin(&mut out, &a, &b);
                    assert!(out.iter().all(|x| x.abs() < 1e-13));
                    let mut out = -a.dot(&b);
                    add_dots(&mut out, &a, &turned(&b));
                    assert!(out.iter().all(|x| x.abs() < 1e-13));
                }
            }
        }
    }
}
