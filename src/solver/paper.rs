//! The paper's equation U3, Σ_i h_i ⊗ ∂ log f̂(y_i | v)/∂v = 0, with f̂ held fixed in the derivative.

use ndarray::{Array1, Array2, ArrayRef2, ArrayView2};

use super::Sample;
use super::chart::{self, Chart};
use super::newton::{Expansion, Limits, Maximum};
use super::sandwich::Influence;
use crate::density::conditional::Conditional;
use crate::density::evaluation::Level;
use crate::numeric::error::Result;
use crate::numeric::linalg::{product, pseudo_inverse, symmetric_eigen};
use crate::numeric::parallel::Context;

pub struct Equation<'a> {
    factors: ArrayView2<'a, f64>,
    density: Conditional<'a>,
}

struct Linearized {
    residuals: Array1<f64>,
    /// Their derivative in θ, with the sign changed.
    curvature: Array2<f64>,
    /// Each sample's term of the residuals, as a column.
    terms: Array2<f64>,
}

impl<'a> Equation<'a> {
    pub fn new(sample: Sample<'a>, bandwidths: &[f64], context: Context) -> Result<Self> {
        let density = Conditional::new(&sample.response, bandwidths, false, None, context)?;
        Ok(Self { factors: sample.factors, density })
    }

    pub fn scores(&self, indices: &ArrayRef2<f64>, context: Context) -> Result<Array2<f64>> {
        self.density.scores(indices, context)
    }

    /// Theorem 2: the covariance is the inverse of the summed outer products of the terms.
    pub fn influence(&self, chart: &Chart, context: Context) -> Result<Influence> {
        let Linearized { curvature, terms, .. } = self.linearize(chart, context)?;
        let parts = pseudo_inverse(&terms.reversed_axes())?;
        Ok(Influence::new(chart, &parts, pseudo_inverse(&curvature)?))
    }

    fn linearize(&self, chart: &Chart, context: Context) -> Result<Linearized> {
        let (indices, across) = (chart.indices(&self.factors), chart.across(&self.factors));
        let at = self.density.evaluate(&indices, &across, Level::Hessian, context)?;
        let (angles, m) = (chart.parameters(), across.nrows());
        let gradient = chart::gradient(&at.scores, &across);
        let mut linear = Expansion {
            value: at.value,
            gradient,
            curvature: -at.hessian,
            angles,
            indices: indices.nrows(),
        };
        chart::add_curvature(&mut linear, &product(&at.scores, &indices.t()));
        let term = |(row, i): (usize, usize)| at.scores[[row / m, i]] * across[[row % m, i]];
        let terms = Array2::from_shape_fn((angles, indices.ncols()), term);
        Ok(Linearized { residuals: linear.gradient, curvature: linear.curvature, terms })
    }

    /// Follows U3 as a flow, by implicit steps that become Newton's near a root.
    ///
    /// The equation has no objective, and descent on ‖U3‖ stalls in dips that are not roots.
    pub fn solve(
        &self,
        mut chart: Chart,
        limits: Limits,
        context: Context,
    ) -> Result<Maximum<Chart>> {
        let (mut radius, mut last) = (0.1, Array2::zeros(chart.directions.raw_dim()));
        for steps in 1..=limits.steps {
            let Linearized { residuals, mut curvature, .. } = self.linearize(&chart, context)?;
            let lowest = symmetric_eigen(&((&curvature + &curvature.t()) / 2.0))?.0.last().copied();
            let size = residuals.dot(&residuals).sqrt();
            let damping = (size / radius - lowest.unwrap_or(0.0)).max(0.0);
            curvature.diag_mut().mapv_inplace(|x| x + damping);
            let step = pseudo_inverse(&curvature)?.dot(&residuals);
            let tangent = chart.tangent(&step);
            chart = chart.moved(&step)?;
            if damping == 0.0 && step.dot(&step).sqrt() < limits.tolerance {
                return Ok(Maximum { point: chart, value: 0.0, converged: true, steps });
            }
            let turned_back = (&tangent * &last).sum() < 0.0;
            (radius, last) =
                (if turned_back { radius / 2.0 } else { (1.2 * radius).min(0.1) }, tangent);
        }
        Ok(Maximum { point: chart, value: 0.0, converged: false, steps: limits.steps })
    }
}
