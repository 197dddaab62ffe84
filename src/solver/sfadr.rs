//! SFADR (Jiang, Ma and Wei 2019): least squares on the estimating functions of Ma and Zhu (2012).
//!
//! g₁ = [E(h|y) − E{E(h|y)|v}] {h − E(h|v)}' and g₂ = {y − E(y|v)} {hh' − E(hh'|v)}.

use ndarray::{Array2, ArrayRef1, ArrayRef2, Axis, concatenate, s};

use super::Sample;
use super::chart::{self, Chart};
use super::newton::{Expansion, Objective};
use crate::density::{Derivatives, Kernel};
use crate::numeric::error::Result;
use crate::numeric::linalg::product;
use crate::numeric::parallel::Context;

/// The step of the forward differences that give the Hessian.
const NUDGE: f64 = 1e-6;

pub struct Equations<'a> {
    sample: Sample<'a>,
    bandwidths: Array2<f64>,
    /// The rows to average given v: 1, y, h and E(h|y).
    channels: Array2<f64>,
    /// A curvature in the entries of β, to use in place of the Hessian.
    known: Option<Array2<f64>>,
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
        let sums = smooth(&Kernel::among(scaled.view())?, &known, context)?;
        let channels = concatenate![Axis(0), known, &sums.slice(s![2.., ..]) / &sums.row(0)];
        let bandwidths = Array2::from_shape_fn((d, 1), |(a, _)| bandwidths[a]);
        Ok(Self { sample, bandwidths, channels, known: None })
    }

    /// Each step then takes one evaluation, where the Hessian takes one for each parameter.
    pub fn with_curvature(self, known: Option<Array2<f64>>) -> Self {
        Self { known, ..self }
    }

    /// −(‖Σ g₁‖² + ‖Σ g₂‖²)/2n, and its gradient in β, within the plane that is tangent there.
    fn evaluate(&self, chart: &Chart, context: Context) -> Result<(f64, Array2<f64>)> {
        let factors = self.sample.factors;
        let ((q, n), d) = (factors.dim(), chart.directions.ncols());
        let points = chart.indices(&factors) / &self.bandwidths;
        let kernel = Kernel::among(points.view())?;
        let with_slopes =
            |rows: &ArrayRef2<f64>| kernel.sums(rows, Derivatives { axes: d, order: 1 }, context);
        let sums = with_slopes(&self.channels)?;
        let mass = sums.slice(s![0, 0, ..]).to_owned();
        let rest = &self.channels - &sums.index_axis(Axis(1), 0) / &mass;
        let (errors, of_factors, of_means) =
            (rest.slice(s![1..2, ..]), rest.slice(s![2..q + 2, ..]), rest.slice(s![q + 2.., ..]));
        let first = product(&of_means, &of_factors.t());
        // Smoothing y's residual backwards spares smoothing every entry of hh'.
        let weights = &errors - smooth(&kernel, &(&errors / &mass), context)?;
        let second = product(&(&factors * &weights), &factors.t());
        let value = -0.5 * (first.pow2().sum() + second.pow2().sum()) / n as f64;

        // To first order, only this one combination of the entries of hh' matters.
        let form = (product(&second, &factors) * factors).sum_axis(Axis(0)).insert_axis(Axis(0));
        let sums = concatenate![Axis(0), sums, with_slopes(&form)?];
        let channels = concatenate![Axis(0), self.channels, form];
        let fitted = &sums.index_axis(Axis(1), 0) / &mass;
        // The value's derivative in each channel's kernel sum; that of the mass comes first.
        let mut pulls = concatenate![
            Axis(0),
            Array2::zeros((1, n)),
            &form - &fitted.row(2 * q + 2),
            product(&first.t(), &of_means),
            product(&first, &of_factors),
            errors
        ] / (&mass * n as f64);
        let of_mass = -(&pulls * &fitted).sum_axis(Axis(0));
        pulls.row_mut(0).assign(&of_mass);
        let back = with_slopes(&pulls)?;
        let mut scores = Array2::zeros((d, n));
        for (a, mut score) in scores.outer_iter_mut().enumerate() {
            let terms = &pulls * &sums.index_axis(Axis(1), 1 + a)
                + &channels * &back.index_axis(Axis(1), 1 + a);
            score.assign(&(terms.sum_axis(Axis(0)) / self.bandwidths[[a, 0]]));
        }
        Ok((value, product(&chart.complement, &product(&chart.across(&factors), &scores.t()))))
    }
}

impl Objective for Equations<'_> {
    type Point = Chart;

    fn expand(&self, chart: &Chart, context: Context) -> Result<Expansion> {
        let angles = chart.parameters();
        let steps = Array2::eye(angles + 1) * NUDGE;
        // The last step leaves θ at zero.
        let at = |k: usize| {
            let (value, slopes) = self.evaluate(&chart.moved(&steps.row(k))?, context)?;
            Ok((value, chart::gradient(&slopes.t(), &chart.complement.t())))
        };
        if let Some(known) = &self.known {
            let ((value, gradient), lift) = (at(angles)?, chart.lift());
            let curvature = product(&lift.t(), &product(known, &lift));
            return Ok(Expansion {
                value,
                gradient,
                curvature,
                angles,
                indices: chart.directions.ncols(),
            });
        }
        let near = context.map(angles + 1, at)?.into_iter().collect::<Result<Vec<_>>>()?;
        let (value, gradient) = near[angles].clone();
        let curvature = |(k, l): (usize, usize)| {
            (gradient[k] + gradient[l] - near[k].1[l] - near[l].1[k]) / (2.0 * NUDGE)
        };
        Ok(Expansion {
            value,
            curvature: Array2::from_shape_fn((angles, angles), curvature),
            gradient,
            angles,
            indices: chart.directions.ncols(),
        })
    }

    fn moved(&self, chart: &Chart, step: &ArrayRef1<f64>) -> Result<Chart> {
        chart.moved(step)
    }
}
