//! The effects α = B(B'B)⁻¹β, and their variances, one variable at a time.
//!
//! With A = B(B'B)⁻¹, û the residuals of X and φ_i sample i's influence on β, its influence on α_j is
//! A_j [φ_i − β(v_i v_i' − I)/2n] + û_ij h_i'(B'B)⁻¹β / n.

use ndarray::{Array2, ArrayRef2, Axis, azip, s};

use crate::design::Design;
use crate::numeric::error::Result;
use crate::numeric::linalg::{add_product, product};
use crate::numeric::parallel::Context;
use crate::stats::groups::Groups;

/// The diagonal of B'B, as a column.
fn squares(loadings: &ArrayRef2<f64>) -> Array2<f64> {
    loadings.pow2().sum_axis(Axis(0)).insert_axis(Axis(1))
}

/// In the units of the design's columns.
pub fn effects(loadings: &ArrayRef2<f64>, directions: &ArrayRef2<f64>) -> Array2<f64> {
    product(loadings, &(&directions.view() / &squares(loadings)))
}

pub struct Fitted<'a> {
    /// n × q, p × q, q × d and d × n.
    pub factors: &'a ArrayRef2<f64>,
    pub loadings: &'a ArrayRef2<f64>,
    pub directions: &'a ArrayRef2<f64>,
    pub indices: &'a ArrayRef2<f64>,
    /// Row a·q + k, column i: what sample i adds to the error of β_ka.
    pub influence: &'a ArrayRef2<f64>,
}

/// The p × d variances of the effects. Influences are added up within `groups` before they are squared.
/// `free` is the number of samples that the factors and covariates leave to X's residuals.
pub fn variances(
    design: &Design,
    fit: &Fitted,
    free: f64,
    groups: Option<&Groups>,
    context: Context,
) -> Result<Array2<f64>> {
    let Fitted { factors, loadings, directions: beta, indices, influence } = *fit;
    // In units of the largest loading, so that no fourth power of X's size is ever formed.
    let unit = loadings.fold(f64::MIN_POSITIVE, |size, x| size.max(x.abs()));
    let (design, loadings) = (design.rescaled(unit.recip()), &(loadings / unit));
    let ((n, q), d, size) = (factors.dim(), beta.ncols(), factors.nrows() as f64);
    let of = |a: usize| a * q..(a + 1) * q;
    let by_unit = |rows: &ArrayRef2<f64>| groups.map_or_else(|| rows.to_owned(), |x| x.sums(rows));
    let sideways = by_unit(influence);
    let mut phi = sideways.clone();
    for a in 0..d {
        let mut moments = &indices.view() * &indices.row(a);
        moments.row_mut(a).mapv_inplace(|x| x - 1.0);
        add_product(&mut phi.slice_mut(s![of(a), ..]), -0.5 / size, beta, &by_unit(&moments));
    }

    let squares = squares(loadings);
    let shares = product(&(&beta.view() / &squares).t(), &factors.t()) / (size * free).sqrt();
    let (mut variances, mut crosses) = match groups {
        Some(groups) => {
            let (squares, crosses) = design
                .grouped_residual_moments(factors, loadings, &shares, &phi, groups, context)?;
            (squares.reversed_axes(), crosses.reversed_axes())
        }
        None => {
            let weights =
                Array2::from_shape_fn((n, d * q), |(i, k)| phi[[k, i]] * shares[[k / q, i]]);
            design.residual_moments(factors, loadings, &shares.pow2().t(), &weights, context)?
        }
    };
    crosses *= 2.0;
    let weighted = &loadings.view() / &squares.t();
    for a in 0..d {
        let [mut whole, own] = [&phi, &sideways].map(|parts| {
            let parts = parts.slice(s![of(a), ..]);
            product(&parts, &parts.t())
        });
        // A unit vector that errs sideways also falls short, by half the squared angle.
        let shortfall = 0.25 * own.diag().sum().powi(2) + 0.5 * own.pow2().sum();
        let column = beta.slice(s![.., a..=a]);
        add_product(&mut whole, shortfall, &column, &column.t());
        let mut cross = crosses.slice_mut(s![.., of(a)]);
        add_product(&mut cross, 1.0, &weighted, &whole);
        azip!((v in variances.column_mut(a), x in cross.rows(), y in weighted.rows()) *v += x.dot(&y));
    }
    // Unlike `max`, this keeps a NaN.
    Ok(variances.mapv(|x| x.clamp(0.0, f64::INFINITY) / unit / unit))
}
