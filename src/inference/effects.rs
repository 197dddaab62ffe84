//! The effects α = B(B'B)⁻¹β, and their covariance, one variable at a time.
//!
//! With A = B(B'B)⁻¹, û the residuals of X and φ_i sample i's influence on β, its influence on α_j is
//! A_j [φ_i − β(v_i v_i' − I)/2n] + û_ij h_i'(B'B)⁻¹β / n.

use ndarray::{Array1, Array2, ArrayRef2, Axis, azip, s};

use crate::density::regression::MAX_INDICES;
use crate::design::Design;
use crate::numeric::error::Result;
use crate::numeric::linalg::{add_product, product};
use crate::numeric::parallel::Context;
use crate::solver::joint::Joint;

pub struct Uncertainty {
    /// Of the directions; entry a·q + k is β_ka.
    pub covariance: Array2<f64>,
    /// Row a·q + k, column i: what sample i adds to the error of β_ka.
    pub influence: Array2<f64>,
    /// p × d.
    pub errors: Array2<f64>,
    /// The Wald statistic of each variable's d effects.
    pub statistics: Array1<f64>,
    /// Satterthwaite's degrees of freedom for these variances.
    pub freedom: f64,
}

/// The diagonal of B'B, as a column.
fn squares(loadings: &ArrayRef2<f64>) -> Array2<f64> {
    loadings.pow2().sum_axis(Axis(0)).insert_axis(Axis(1))
}

/// In the units of the design's columns.
pub fn effects(loadings: &ArrayRef2<f64>, directions: &ArrayRef2<f64>) -> Array2<f64> {
    product(loadings, &(&directions.view() / &squares(loadings)))
}

/// `parts` holds the influences on the directions before the supervised step turned the factors.
/// `inflation` is the ratio of the samples to those that the link and covariates leave free.
pub fn uncertainty(
    design: &Design,
    fit: &Joint,
    parts: &Array2<f64>,
    inflation: f64,
    context: Context,
) -> Result<Uncertainty> {
    let Joint { factors, loadings, directions: beta, rotation, indices } = fit;
    let ((n, q), d, size) = (factors.dim(), beta.ncols(), factors.nrows() as f64);
    let of = |a: usize| a * q..(a + 1) * q;
    let mut phi = Array2::zeros((d * q, n));
    for a in 0..d {
        add_product(
            &mut phi.slice_mut(s![of(a), ..]),
            inflation.sqrt(),
            rotation,
            &parts.slice(s![of(a), ..]),
        );
    }
    let influence = &phi / inflation.sqrt();
    let covariance = product(&phi, &phi.t());
    let fourth = phi.map_axis(Axis(1), |row| row.fold(0.0, |sum, x| sum + (x * x) * (x * x)));
    let freedom = 3.0 * covariance.diag().pow2().sum() / fourth.sum();

    for a in 0..d {
        let mut moments = indices * &indices.row(a);
        moments.row_mut(a).mapv_inplace(|x| x - 1.0);
        add_product(&mut phi.slice_mut(s![of(a), ..]), -0.5 / size, beta, &moments);
    }
    let mut whole = product(&phi, &phi.t());
    for a in 0..d {
        // A unit vector that errs sideways also falls short, by half the squared angle.
        let own = covariance.slice(s![of(a), of(a)]);
        let shortfall = 0.25 * own.diag().sum().powi(2) + 0.5 * own.pow2().sum();
        let column = beta.slice(s![.., a..=a]);
        add_product(&mut whole.slice_mut(s![of(a), of(a)]), shortfall, &column, &column.t());
    }

    let squares = squares(loadings);
    let residual_inflation =
        size / (n.saturating_sub(q + design.covariate_count() + 1).max(1)) as f64;
    let shares = product(&(beta / &squares).t(), &factors.t()) * (residual_inflation.sqrt() / size);
    let pairs: Vec<_> = (0..d).flat_map(|a| (0..=a).map(move |b| (a, b))).collect();
    let (mut square_weights, mut weights) =
        (Array2::zeros((pairs.len(), n)), Array2::zeros((pairs.len() * q, n)));
    for (at, &(a, b)) in pairs.iter().enumerate() {
        square_weights.row_mut(at).assign(&(&shares.row(a) * &shares.row(b)));
        for k in 0..q {
            azip!((w in weights.row_mut(at * q + k), &x in phi.row(a * q + k), &y in phi.row(b * q + k),
                &c in shares.row(a), &e in shares.row(b)) *w = x * e + y * c);
        }
    }
    let (mut variances, mut crosses) =
        design.residual_moments(factors, loadings, &square_weights.t(), &weights.t(), context)?;
    let weighted = loadings / &squares.t();
    for (at, &(a, b)) in pairs.iter().enumerate() {
        let mut cross = crosses.slice_mut(s![.., of(at)]);
        add_product(&mut cross, 1.0, &weighted, &whole.slice(s![of(a), of(b)]));
        azip!((v in variances.column_mut(at), x in cross.rows(), y in weighted.rows()) *v += x.dot(&y));
    }

    let effects = effects(loadings, beta);
    let errors = Array2::from_shape_fn(effects.raw_dim(), |(j, a)| {
        // Unlike `max`, this keeps a NaN.
        variances[[j, a * (a + 3) / 2]].clamp(0.0, f64::INFINITY).sqrt()
    });
    let rows = effects.outer_iter().zip(variances.outer_iter());
    let statistics = rows.map(|(effect, variance)| wald(&effect, &variance)).collect();
    Ok(Uncertainty { covariance, influence, errors, statistics, freedom })
}

/// α'V⁻¹α from V's lower triangle, by elimination. A direction without variance adds nothing.
fn wald(effect: &ndarray::ArrayRef1<f64>, triangle: &ndarray::ArrayRef1<f64>) -> f64 {
    let at = |a: usize, b: usize| a * (a + 1) / 2 + b;
    let (mut v, mut x) = ([0.0; MAX_INDICES * (MAX_INDICES + 1) / 2], [0.0; MAX_INDICES]);
    v.iter_mut().zip(triangle).for_each(|(v, value)| *v = *value);
    x.iter_mut().zip(effect).for_each(|(x, value)| *x = *value);
    let mut statistic = 0.0;
    for pivot in (0..effect.len()).rev() {
        let variance = v[at(pivot, pivot)];
        if variance <= 1e-12 * triangle[at(pivot, pivot)] {
            continue;
        }
        statistic += x[pivot] / variance * x[pivot];
        for a in 0..pivot {
            let ratio = v[at(pivot, a)] / variance;
            x[a] -= ratio * x[pivot];
            (0..=a).for_each(|b| v[at(a, b)] -= ratio * v[at(pivot, b)]);
        }
    }
    statistic
}

#[cfg(test)]
mod tests {
    use ndarray::array;

    use super::*;

    #[test]
    fn wald_matches_the_inverse() {
        // The inverse of [[2, 1], [1, 3]] is [[3, −1], [−1, 2]] / 5.
        let statistic = wald(&array![1.0, 2.0], &array![2.0, 1.0, 3.0]);
        assert!((statistic - 7.0 / 5.0).abs() < 1e-14);
        assert_eq!(wald(&array![0.0], &array![0.0]), 0.0);
    }
}
