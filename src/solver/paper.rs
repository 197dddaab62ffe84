//! The paper's equation U3, Σ_i h_i ⊗ ∂ log f̂(y_i | v)/∂v = 0, with f̂ held fixed in the derivative.

use ndarray::{Array1, Array2, ArrayRef1, ArrayRef2, ArrayView2};

use super::Sample;
use super::chart::{self, Chart};
use super::newton::{Expansion, Objective};
use super::sandwich::Influence;
use crate::density::conditional::{Conditional, Level};
use crate::error::Result;
use crate::linalg::{map_eigenvalues, product};
use crate::parallel::Context;

pub struct Equation<'a> {
    factors: ArrayView2<'a, f64>,
    density: Conditional,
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
        let density = Conditional::new(&sample.response, bandwidths, false, sample.path, context)?;
        Ok(Self { factors: sample.factors, density })
    }

    pub fn scores(&self, indices: &ArrayRef2<f64>, context: Context) -> Result<Array2<f64>> {
        self.density.scores(indices, context)
    }

    /// Theorem 2: the covariance is the inverse of the summed outer products of the terms.
    pub fn influence(&self, chart: &Chart, context: Context) -> Result<Influence> {
        let Linearized { curvature, terms, .. } = self.linearize(chart, context)?;
        let invert = |a: &Array2<f64>| map_eigenvalues(a, |x| x.max(1e-12).recip());
        let parts = product(&invert(&product(&terms, &terms.t()))?, &terms);
        let inverse = product(&invert(&product(&curvature.t(), &curvature))?, &curvature.t());
        Ok(Influence::new(chart, &parts, inverse))
    }

    fn linearize(&self, chart: &Chart, context: Context) -> Result<Linearized> {
        let (indices, across) = (chart.indices(&self.factors), chart.across(&self.factors));
        let at = self.density.evaluate(&indices, &across, Level::Hessian, context)?;
        let (angles, m) = (chart.parameters(), across.nrows());
        let gradient = chart::gradient(&at.scores, &across);
        let mut linear = Expansion { value: at.value, gradient, curvature: -at.hessian, angles };
        chart::bend(&mut linear, &product(&at.scores, &indices.t()));
        let term = |(row, i): (usize, usize)| at.scores[[row / m, i]] * across[[row % m, i]];
        let terms = Array2::from_shape_fn((angles, indices.ncols()), term);
        Ok(Linearized { residuals: linear.gradient, curvature: linear.curvature, terms })
    }
}

impl Objective for Equation<'_> {
    type Point = Chart;

    /// The value is −‖U3‖²/2n, so that a root has value zero.
    fn expand(&self, chart: &Chart, context: Context) -> Result<Expansion> {
        let Linearized { residuals, curvature, .. } = self.linearize(chart, context)?;
        let root_n = (self.factors.ncols() as f64).sqrt();
        Ok(Expansion::least_squares(&(residuals / root_n), &(curvature / -root_n)))
    }

    fn moved(&self, chart: &Chart, step: &ArrayRef1<f64>) -> Result<Chart> {
        chart.moved(step)
    }
}
