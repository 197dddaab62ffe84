//! The leading eigenpairs of a symmetric matrix, by whichever method is quicker for their number.

use ndarray::{Array1, Array2, ArrayRef2, s};

use super::error::Result;
use super::linalg::symmetric_eigen;
use super::tridiagonal::Tridiagonal;
use super::vectors::{largest_size, turned};

/// Up to this size, finding every pair is as quick as finding a few.
const SMALL: usize = 12;

/// The first `count` pairs of `symmetric_eigen`, or all that there are.
pub fn leading_eigen(a: &ArrayRef2<f64>, count: usize) -> Result<(Array1<f64>, Array2<f64>)> {
    let count = count.min(a.nrows());
    let size = largest_size(a.as_standard_layout().as_slice().expect("row-major order"));
    if a.nrows() > SMALL && count <= (a.nrows() / 2).max(64) && size.is_normal() {
        let reduced = Tridiagonal::new(a, size.recip());
        let values = reduced.leading_values(count);
        if let Some(vectors) = reduced.vectors(&values) {
            return Ok((Array1::from(values) * size, turned(&vectors)));
        }
    }
    let (values, vectors) = symmetric_eigen(a)?;
    Ok((values.slice(s![..count]).to_owned(), vectors.slice(s![.., ..count]).to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::numeric::simd::on_every_instruction_set;
    use crate::numeric::vectors::noise;

    #[test]
    fn leading_pairs_hold_for_flat_graded_repeated_and_deficient_spectra() {
        let spectra: [fn(f64) -> f64; 6] = [
            |k| 1.0 - k / 20.0,
            |k| 0.2f64.powf(k),
            |k| 3.0 - (k / 5.0).floor(),
            |k| f64::from(k < 3.0),
            |k| 1.0 - 1e-15 * k,
            |_| 0.0,
        ];
        for (n, spectrum) in [13, 24, 45].into_iter().flat_map(|n| spectra.map(|f| (n, f))) {
            let random = Array2::from_shape_fn((n, n), |(i, j)| noise(i * n + j));
            let expected = Array1::from_shape_fn(n, |k| spectrum(k as f64));
            for turn in [symmetric_eigen(&random).unwrap().1, Array2::eye(n)] {
                let a = (&turn * &expected).dot(&turn.t());
                on_every_instruction_set(|| {
                    let (values, vectors) = leading_eigen(&a, 11).unwrap();
                    let errors = [
                        (&values - &expected.slice(s![..11])).abs().sum(),
                        (a.dot(&vectors) - &vectors * &values).abs().sum() / n as f64,
                        (vectors.t().dot(&vectors) - Array2::<f64>::eye(11)).abs().sum(),
                    ];
                    assert!(errors.iter().all(|&x| x < 1e-12), "{errors:?} for {expected}");
                });
            }
        }
    }
}
