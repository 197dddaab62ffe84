//! SFADR (Jiang, Ma and Wei 2019): least squares on the estimating functions of Ma and Zhu (2012).
//!
//! g₁ = [E(h|y) − E{E(h|y)|v}] {h − E(h|v)}' and g₂ = {y − E(y|v)} {hh' − E(hh'|v)}.

use ndarray::{Array1, Array2, ArrayRef1, ArrayRef2, Axis, concatenate, s};

use super::Sample;
use super::chart::Chart;
use super::newton::{Expansion, Objective};
use crate::density::{Derivatives, Kernel};
use crate::error::Result;
use crate::linalg::product;
use crate::parallel::Context;

/// The step of the forward differences that give the Jacobian.
const NUDGE: f64 = 1e-6;

pub struct Equations<'a> {
    sample: Sample<'a>,
    bandwidths: Array2<f64>,
    /// The rows to average given v: 1, y, h and E(h|y).
    channels: Array2<f64>,
}

fn smooth(kernel: &Kernel, rows: &ArrayRef2<f64>, context: Context) -> Result<Array2<f64>> {
    Ok(kernel.sums(rows, Derivatives::NONE, context)?.remove_axis(Axis(1)))
}

impl<'a> Equations<'a> {
    pub fn new(sample: Sample<'a>, bandwidths: &[f64], context: Context) -> Result<Self> {
        let (d, n) = (bandwidths.len() - 1, sample.response.len());
        let y = sample.response.insert_axis(Axis(0));
        let known = concatenate![Axis(0), Array2::ones((1, n)), y, sample.factors];
        let scaled = &y / bandwidths[d];
        let sums = smooth(&Kernel::among(scaled.view(), sample.path)?, &known, context)?;
        let channels = concatenate![Axis(0), known, &sums.slice(s![2.., ..]) / &sums.row(0)];
        let bandwidths = Array2::from_shape_fn((d, 1), |(a, _)| bandwidths[a]);
        Ok(Self { sample, bandwidths, channels })
    }

    /// The entries of Σ g₁ and Σ g₂, over √n.
    pub fn residuals(&self, chart: &Chart, context: Context) -> Result<Array1<f64>> {
        let factors = self.sample.factors;
        let (q, n) = factors.dim();
        let points = chart.indices(&factors) / &self.bandwidths;
        let kernel = Kernel::among(points.view(), self.sample.path)?;
        let sums = smooth(&kernel, &self.channels, context)?;
        let rest = &self.channels - &sums / &sums.row(0);
        let first = product(&rest.slice(s![q + 2.., ..]), &rest.slice(s![2..q + 2, ..]).t());
        // Smoothing y's residual backwards spares smoothing every entry of hh'.
        let errors = rest.slice(s![1..2, ..]);
        let weights = &errors - smooth(&kernel, &(&errors / &sums.row(0)), context)?;
        let second = product(&(&factors * &weights), &factors.t());
        Ok(first.into_iter().chain(second).map(|x| x / (n as f64).sqrt()).collect())
    }
}

impl Objective for Equations<'_> {
    type Point = Chart;

    fn expand(&self, chart: &Chart, context: Context) -> Result<Expansion> {
        let residuals = self.residuals(chart, context)?;
        let steps = Array2::eye(chart.parameters()) * NUDGE;
        let nudged = context
            .map(steps.nrows(), |k| self.residuals(&chart.moved(&steps.row(k))?, context))?;
        let mut jacobian = Array2::zeros((residuals.len(), steps.nrows()));
        for (mut column, there) in jacobian.columns_mut().into_iter().zip(nudged) {
            column.assign(&((there? - &residuals) / NUDGE));
        }
        Ok(Expansion::least_squares(&residuals, &jacobian))
    }

    fn moved(&self, chart: &Chart, step: &ArrayRef1<f64>) -> Result<Chart> {
        chart.moved(step)
    }
}
