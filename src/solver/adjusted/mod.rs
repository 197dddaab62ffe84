//! The location-adjusted likelihood: y = m(v) + exp(g(v))·e, with the density of e by a kernel.
//!
//! m and g are penalised splines in one or two indices. Where this form holds, it needs no smoothing
//! across v in the density, and comes close to the information limit.

mod block;
pub mod errors;
pub mod knots;
mod objective;
mod smoothing;
mod spline;
mod sums;
mod terms;
#[cfg(test)]
mod tests;

use ndarray::{Array2, ArrayRef2, Axis};

pub use objective::{Likelihood, State};

use super::Sample;
use super::chart::Chart;
use super::newton::{Limits, maximize};
use crate::numeric::error::Result;
use crate::numeric::parallel::Context;
use errors::Errors;
use knots::Knots;
use smoothing::Smoother;
pub use spline::SplineBasis;

/// A round that gains fewer nats than this is the last.
const SETTLED: f64 = 6.0;

/// The coefficients of m and of g, as two rows, in the modes of their basis.
#[derive(Clone)]
pub struct Curves {
    pub knots: Knots,
    pub coefficients: Array2<f64>,
    /// The prior precision of each coefficient.
    pub penalties: Array2<f64>,
}

impl Curves {
    /// m and g at each column of `indices`.
    pub fn evaluate(&self, indices: &ArrayRef2<f64>, context: Context) -> Result<Array2<f64>> {
        SplineBasis::new(&self.knots)?.curves(&self.coefficients, indices, context)
    }
}

pub struct Draft {
    pub directions: Array2<f64>,
    pub curves: Curves,
    /// The effective number of coefficients in m and g.
    pub freedom: f64,
    /// Two rows: the standardised residuals, and the variance of m at each sample.
    pub residuals: Array2<f64>,
    /// Σ_i g(v_i).
    pub log_spread: f64,
}

/// Finds the curves and their smoothness, and turns the directions with them, under Student errors.
pub fn draft(
    sample: Sample,
    start: &ArrayRef2<f64>,
    segments: usize,
    rounds: usize,
    context: Context,
) -> Result<Draft> {
    let mut chart = Chart::new(start)?;
    let knots = Knots::spanning(&chart.indices(&sample.factors), segments);
    let basis = SplineBasis::new(&knots)?;
    let mut smoother = Smoother::new(&basis, sample.response);
    let limits = Limits { tolerance: 2e-2, steps: 4 };
    smoother.refit(&chart.indices(&sample.factors), 3, context)?;
    for _ in 0..rounds {
        let likelihood = Likelihood::new(
            sample,
            basis.clone(),
            smoother.penalties(),
            smoother.mean_variances.clone(),
            Errors::Student,
        );
        let state = State { chart, coefficients: smoother.coefficients.clone() };
        let top = maximize(&likelihood, state, limits, context)?;
        (chart, smoother.coefficients) = (top.point.chart, top.point.coefficients);
        let gain = smoother.refit(&chart.indices(&sample.factors), 2, context)?;
        if gain < SETTLED {
            break;
        }
    }
    let curves = Curves {
        knots,
        penalties: smoother.penalties(),
        coefficients: smoother.coefficients.clone(),
    };
    Ok(Draft {
        directions: chart.directions,
        curves,
        freedom: smoother.freedom(),
        residuals: ndarray::stack![Axis(0), smoother.residuals.row(0), smoother.mean_variances],
        log_spread: smoother.residuals.row(1).sum(),
    })
}
