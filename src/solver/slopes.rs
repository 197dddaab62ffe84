//! A start from the local slopes of the mean, which sees links too wavy for any moment.
//!
//! Each round stretches the kernel along the directions in which the last found no slope.

use ndarray::{Array2, ArrayRef1, ArrayRef2, Axis, concatenate, s};

use crate::numeric::error::{Error, Result};
use crate::numeric::linalg::{Cholesky, product, symmetric_eigen};
use crate::numeric::simd::exp_each;

const ROUNDS: usize = 4;
/// The kernel's width, over the root mean square of the points' distances from their centre.
const WIDTH: f64 = 0.3;
const ROWS_AT_ONCE: usize = 64;

/// Directions among the q × n `factors`, as columns, from the steepest. Time grows with n².
pub fn steepest(factors: &ArrayRef2<f64>, response: &ArrayRef1<f64>) -> Result<Array2<f64>> {
    let ((q, n), h, y) = (factors.dim(), factors.t(), response.view().insert_axis(Axis(1)));
    let terms = concatenate![Axis(1), Array2::ones((n, 1)), y, h, &h * &y];
    let (mut metric, mut directions) = (Array2::eye(q), Array2::eye(q));
    for _ in 0..ROUNDS {
        let points = product(&h, &metric);
        let size = WIDTH * (points.pow2().sum() / n as f64).sqrt();
        let sums = kernel_sums(&(points / size.max(f64::MIN_POSITIVE)), &terms);
        let totals = sums.slice(s![.., ..1]);
        let means = &sums / &totals;
        let centres = means.slice(s![.., 2..2 + q]);
        let covariances = &means.slice(s![.., 2 + q..]) - &centres * &means.slice(s![.., 1..2]);
        // One covariance of the neighbours' factors serves for every point.
        let within = (product(factors, &h) - product(&centres.t(), &centres)) / n as f64;
        let within = Cholesky::new(&(within + 0.02 * Array2::<f64>::eye(q)))
            .ok_or_else(|| Error::Numerical("the local slopes could not be solved".into()))?;
        let slopes = within.solve(&(covariances * totals.powf(0.25)).t());
        let (values, vectors) = symmetric_eigen(&product(&slopes, &slopes.t()))?;
        let largest = values[0].max(f64::MIN_POSITIVE);
        metric = &vectors * &values.mapv(|x| (x / largest).max(0.0).sqrt());
        directions = vectors;
    }
    Ok(directions)
}

/// Σ_j K(z_i − z_j) terms_j, for points of more dimensions than the densities have.
fn kernel_sums(points: &Array2<f64>, terms: &Array2<f64>) -> Array2<f64> {
    let halves = points.pow2().sum_axis(Axis(1)).insert_axis(Axis(1)) / -2.0;
    let ones = Array2::ones(halves.raw_dim());
    let left = concatenate![Axis(1), points.view(), halves, ones];
    let right = concatenate![Axis(1), points.view(), ones, halves];
    let mut sums = Array2::zeros(terms.raw_dim());
    let blocks = left.axis_chunks_iter(Axis(0), ROWS_AT_ONCE);
    for (block, mut sums) in blocks.zip(sums.axis_chunks_iter_mut(Axis(0), ROWS_AT_ONCE)) {
        let logs = product(&block, &right.t());
        let (shape, kernels) = (logs.dim(), exp_each(logs.into_raw_vec_and_offset().0));
        let kernels = Array2::from_shape_vec(shape, kernels).expect("one value for each pair");
        sums.assign(&product(&kernels, terms));
    }
    sums
}
