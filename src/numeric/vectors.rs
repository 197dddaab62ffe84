//! Small operations on vectors and thin matrices.

use ndarray::{Array2, ArrayRef1, ArrayRef2, s};

use crate::numeric::linalg::{as_faer, as_faer_mut};
use crate::numeric::simd::{LANES, Pack};
use crate::vectorized;

pub fn padded_width(width: usize) -> usize {
    width.next_multiple_of(LANES)
}

/// A row-major copy of `a`, with columns of zeros added to fill the last pack.
pub fn padded(a: &ArrayRef2<f64>) -> Array2<f64> {
    let mut out = Array2::zeros((a.nrows(), padded_width(a.ncols())));
    as_faer_mut(&mut out.slice_mut(s![.., ..a.ncols()])).copy_from(as_faer(a));
    out
}

/// Each row of `a` times `weights`, in row-major order; several times as fast as broadcasting.
pub fn times_each_row(a: &ArrayRef2<f64>, weights: &ArrayRef1<f64>) -> Array2<f64> {
    let (weights, mut values) = (weights.as_standard_layout(), Vec::with_capacity(a.len()));
    let weights = weights.as_slice().expect("contiguous values");
    for row in a.rows() {
        match row.as_slice() {
            Some(row) => values.extend(row.iter().zip(weights).map(|(x, w)| x * w)),
            None => values.extend(row.iter().zip(weights).map(|(x, w)| x * w)),
        }
    }
    Array2::from_shape_vec(a.dim(), values).expect("a weight for each column")
}

/// The `chosen` columns, in row-major order; several times as fast as `select`.
pub fn columns(a: &ArrayRef2<f64>, chosen: &[usize]) -> Array2<f64> {
    let mut values = Vec::with_capacity(a.nrows() * chosen.len());
    a.rows().into_iter().for_each(|row| values.extend(chosen.iter().map(|&j| row[j])));
    Array2::from_shape_vec((a.nrows(), chosen.len()), values).expect("whole rows")
}

/// The transpose, in row-major order.
pub fn turned(a: &ArrayRef2<f64>) -> Array2<f64> {
    let mut out = Array2::zeros((a.ncols(), a.nrows()));
    as_faer_mut(&mut out).copy_from(as_faer(&a.t()));
    out
}

vectorized! {
    pub fn dot[simd](a: &[f64], b: &[f64]) -> f64 {
        let ((a, a_rest), (b, b_rest)) = (a.as_chunks(), b.as_chunks());
        // Two running sums hide the latency of each addition.
        let [mut sum, mut other] = [Pack::splat(simd, 0.0); 2];
        for (a, b) in a.iter().zip(b) {
            (sum, other) = (other, Pack::new(simd, *a).mul_add(Pack::new(simd, *b), sum));
        }
        let sum = sum + other;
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
    /// Centres the columns of a row-major matrix. Eight rows at a time are whole packs.
    pub fn centre_rows[_simd](values: &mut [f64], width: usize) {
        let mut sums = vec![0.0; LANES * width];
        for rows in values.chunks(LANES * width) {
            for (sum, value) in sums.iter_mut().zip(rows) {
                *sum += value;
            }
        }
        let count = (values.len() / width) as f64;
        let mean = |j| sums[j..].iter().step_by(width).sum::<f64>() / count;
        let means = (0..width).map(mean).collect::<Vec<_>>().repeat(LANES);
        for rows in values.chunks_mut(LANES * width) {
            for (value, mean) in rows.iter_mut().zip(&means) {
                *value -= mean;
            }
        }
    }
}

vectorized! {
    /// The largest absolute value, or NaN if there is one.
    pub fn largest_size[_simd](values: &[f64]) -> f64 {
        // Sizes are in the order of their bits, with NaN above infinity.
        f64::from_bits(values.iter().fold(0, |size, x| size.max(x.abs().to_bits() as i64)) as u64)
    }
}

vectorized! {
    pub fn square[_simd](values: &mut [f64]) {
        for value in values {
            *value *= *value;
        }
    }
}

/// `[a b]`, in row-major order.
pub fn beside(a: &ArrayRef2<f64>, b: &ArrayRef2<f64>) -> Array2<f64> {
    let mut out = Array2::zeros((a.nrows(), a.ncols() + b.ncols()));
    out.slice_mut(s![.., ..a.ncols()]).assign(a);
    out.slice_mut(s![.., a.ncols()..]).assign(b);
    out
}

/// A fixed sequence of numbers that look random, between −1 and 1.
pub fn noise(index: usize) -> f64 {
    let mut bits = (index as u64).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    bits = (bits ^ (bits >> 32)).wrapping_mul(0xd6e8_feb8_6659_fd93);
    bits = (bits ^ (bits >> 32)).wrapping_mul(0xd6e8_feb8_6659_fd93);
    bits as i64 as f64 / i64::MAX as f64
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::numeric::simd::on_every_instruction_set;

    #[test]
    fn vector_operations_match_scalar_loops() {
        on_every_instruction_set(|| {
            for length in (3..70).step_by(3) {
                let a: Vec<_> = (0..length).map(|i| f64::from(i * i).sin()).collect();
                let (mut tripled, mut squared, mut centred) = (a.clone(), a.clone(), a.clone());
                add_scaled(&mut tripled, 2.0, &a);
                square(&mut squared);
                centre_rows(&mut centred, 3);
                assert!((dot(&a, &a) - a.iter().map(|x| x * x).sum::<f64>()).abs() < 1e-13);
                for (i, x) in a.iter().enumerate() {
                    let mean = a[i % 3..].iter().step_by(3).sum::<f64>() / f64::from(length / 3);
                    assert!((tripled[i] - 3.0 * x).abs() < 1e-15 && squared[i] == x * x);
                    assert!((centred[i] - x + mean).abs() < 1e-14);
                }
            }
        });
    }
}
