//! Products with a thin matrix, which read the large operand once and in place.
//!
//! A general matrix product first copies its operands into panels. With a few columns that copy
//! costs more than the arithmetic.

use ndarray::{Array2, ArrayRef2, s};

use crate::linalg::add_product;
use crate::simd::{LANES, Pack, Simd};
use crate::vectorized;

pub fn padded_width(width: usize) -> usize {
    width.next_multiple_of(LANES)
}

/// A row-major copy of `a`, with columns of zeros added to fill the last pack.
pub fn padded(a: &ArrayRef2<f64>) -> Array2<f64> {
    let mut out = Array2::zeros((a.nrows(), padded_width(a.ncols())));
    out.slice_mut(s![.., ..a.ncols()]).assign(a);
    out
}

/// `out += a b`. It is quickest when the rows of `b` and `out` are contiguous, whole packs.
pub fn add_thin(out: &mut ArrayRef2<f64>, a: &ArrayRef2<f64>, b: &ArrayRef2<f64>) {
    assert!(out.dim() == (a.nrows(), b.ncols()) && a.ncols() == b.nrows());
    if !b.ncols().is_multiple_of(LANES) || b.strides()[1] != 1 || out.strides()[1] != 1 {
        return add_product(out, 1.0, a, b);
    }
    let operands = Operands {
        out_down: out.strides()[0],
        out: out.as_mut_ptr(),
        a: a.as_ptr(),
        a_down: a.strides()[0],
        a_across: a.strides()[1],
        // Opaque, or the compiler derives each address from the last, in one slow chain.
        a_rows: std::hint::black_box(std::array::from_fn(|i| i as isize * a.strides()[0])),
        ahead: match a.strides() {
            // The next strip of rows, or a later part of each column.
            &[down, 1] => std::array::from_fn(|i| (LANES + i) as isize * down),
            strides => [32 * strides[0]; LANES],
        },
        b: b.as_ptr(),
        b_down: b.strides()[0],
        depth: b.nrows(),
    };
    multiply(&operands, a.nrows(), b.ncols() / LANES);
}

/// `a b`, in row-major order.
pub fn thin(a: &ArrayRef2<f64>, b: &ArrayRef2<f64>) -> Array2<f64> {
    let mut out = Array2::zeros((a.nrows(), b.ncols()));
    add_thin(&mut out, a, b);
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
    a_rows: [isize; LANES],
    /// Where to prefetch from, relative to the value of `a` in use, for eight steps in turn.
    ahead: [isize; LANES],
    b: *const f64,
    b_down: isize,
    depth: usize,
}

vectorized! {
    fn multiply[simd](operands: &Operands, rows: usize, packs: usize) {
        // Only AVX-512 holds a pack in one register, and has room for many sums.
        let roomy = S::F64_LANES == LANES;
        let mut row = 0;
        while row < rows {
            row += match rows - row {
                8.. if roomy => strip::<S, 8>(simd, operands, row, packs, true),
                4.. => strip::<S, 4>(simd, operands, row, packs, roomy),
                _ => strip::<S, 1>(simd, operands, row, packs, true),
            };
        }
    }
}

#[inline(always)]
fn strip<S: Simd, const R: usize>(
    s: S,
    o: &Operands,
    row: usize,
    packs: usize,
    wide: bool,
) -> usize {
    let mut pack = 0;
    while pack < packs {
        pack += match packs - pack {
            3 | 5.. if wide => block::<S, R, 3>(s, o, row, pack),
            2.. if wide => block::<S, R, 2>(s, o, row, pack),
            _ => block::<S, R, 1>(s, o, row, pack),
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
    pack: usize,
) -> usize {
    let mut sums = [[Pack::splat(simd, 0.0); P]; R];
    // SAFETY: `add_thin` checked the shapes, and `multiply` keeps the block inside them.
    unsafe {
        let mut a = o.a.wrapping_offset(row as isize * o.a_down);
        let mut b = o.b.wrapping_add(pack * LANES);
        for step in 0..o.depth {
            if pack == 0 {
                prefetch(a.wrapping_offset(o.ahead[step % LANES]));
            }
            let mut right = [Pack::splat(simd, 0.0); P];
            for k in 0..P {
                right[k] = Pack::new(simd, b.add(k * LANES).cast::<[f64; LANES]>().read());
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
                let out = o.out.offset((row + i) as isize * o.out_down).add((pack + k) * LANES);
                let out = out.cast::<[f64; LANES]>();
                out.write((Pack::new(simd, out.read()) + sums[i][k]).lanes);
            }
        }
    }
    P
}

vectorized! {
    pub fn dot[simd](a: &[f64], b: &[f64]) -> f64 {
        let ((a, a_rest), (b, b_rest)) = (a.as_chunks(), b.as_chunks());
        let mut sum = Pack::splat(simd, 0.0);
        for (a, b) in a.iter().zip(b) {
            sum = Pack::new(simd, *a).mul_add(Pack::new(simd, *b), sum);
        }
        sum.sum() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f64>()
    }
}

vectorized! {
    /// `out += scale · a`.
    pub fn add_scaled[_simd](out: &mut [f64], scale: f64, a: &[f64]) {
        for (out, a) in out.iter_mut().zip(a) {
            *out += scale * a;
        }
    }
}

vectorized! {
    pub fn square[_simd](values: &mut [f64]) {
        for value in values {
            *value *= *value;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thin_products_match_plain_ones() {
        let example = |rows, columns| {
            Array2::from_shape_fn((rows, columns), |(i, j)| {
                ((3 * i * i + 7 * j + i * j) as f64).sin()
            })
        };
        for rows in 0..22 {
            for width in [0, 3, 8, 16, 24, 32, 56] {
                let (a, turned, b) = (example(rows, 13), example(13, rows), example(13, width));
                for a in [a.view(), turned.t(), a.slice(s![..;-1, ..;-1])] {
                    assert!((thin(&a, &b) - a.dot(&b)).iter().all(|x| x.abs() < 1e-13));
                }
            }
        }
    }
}
