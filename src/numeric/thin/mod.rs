//! Products with a thin matrix, which read the large operand once and in place.
//!
//! A general matrix product first copies its operands into panels. With a few columns that copy
//! costs more than the arithmetic.

mod dots;
mod multiply;
mod operands;

use ndarray::{Array2, ArrayRef1, ArrayRef2, Axis};

pub use operands::prefetch;

use crate::numeric::linalg::add_product;
use crate::numeric::simd::LANES;
use crate::numeric::vectors::times_each_row;
use dots::dots;
use multiply::multiply;
use operands::Operands;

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
