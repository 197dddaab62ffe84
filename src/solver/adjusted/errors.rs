//! The log density ρ of the standardised errors, with two derivatives.

use std::f64::consts::PI;

use ndarray::{Array1, Array2, ArrayRef1, ArrayViewMut2, Axis, s};

use super::block::{Block, Blocks};
use super::sums;
use crate::density::{Derivatives, Kernel};
use crate::numeric::error::Result;
use crate::numeric::parallel::Context;
use crate::numeric::simd::exp_each;
use crate::solver::bandwidths::{BandwidthGrid, Best};
use crate::stats::groups::Groups;

/// Degrees of freedom of the Student errors.
pub const FREEDOM: f64 = 4.0;
/// Errors beyond this are left to the heavy tail, and get no kernel.
const FAR: f64 = 12.0;

const SAMPLES_PER_TASK: usize = 512;

/// The errors e = (y − m)·exp(−g) of one block.
pub struct Residuals {
    pub errors: Array1<f64>,
    /// g.
    pub log_spread: Array1<f64>,
    /// exp(−g).
    pub per_spread: Array1<f64>,
}

impl Residuals {
    /// The columns of `splines` are the B-spline coefficients of m and of g.
    pub fn new(block: &Block, splines: &Array2<f64>, response: &ArrayRef1<f64>) -> Self {
        let curves = sums::curves(block, splines, false);
        let (mean, log_spread) = (curves.row(0), curves.row(1).to_owned());
        let per_spread = Array1::from(exp_each((-&log_spread).to_vec()));
        let errors = (&response.slice(s![block.samples.clone()]) - &mean) * &per_spread;
        Self { errors, log_spread, per_spread }
    }

    /// The three fields as rows, over all the blocks.
    pub fn of_all(
        blocks: &Blocks,
        splines: &Array2<f64>,
        response: &ArrayRef1<f64>,
        context: Context,
    ) -> Result<Array2<f64>> {
        let fill = |block: &Block, mut out: ArrayViewMut2<f64>| {
            let Self { errors, log_spread, per_spread } = Self::new(block, splines, response);
            out.outer_iter_mut()
                .zip([errors, log_spread, per_spread])
                .for_each(|(mut row, x)| row.assign(&x));
        };
        blocks.fill(3, fill, context)
    }
}

#[derive(Clone)]
pub enum Errors<'a> {
    /// Robust to anything, and so the start.
    Student,
    Kernel(KernelErrors<'a>),
}

impl Errors<'_> {
    /// Rows ρ, ρ′ and ρ″; entry i of `errors` belongs to sample i.
    pub fn log_density(&self, errors: &ArrayRef1<f64>, context: Context) -> Result<Array2<f64>> {
        match self {
            Self::Kernel(kernel) => kernel.log_density(errors, context),
            Self::Student => by_columns(
                errors.len(),
                |i| {
                    let (e, inverse) = (errors[i], (FREEDOM + errors[i] * errors[i]).recip());
                    let weight = (FREEDOM + 1.0) * inverse;
                    [
                        0.5 * (FREEDOM + 1.0) * inverse.ln(),
                        -weight * e,
                        -weight * inverse * (FREEDOM - e * e),
                    ]
                },
                context,
            ),
        }
    }
}

/// A matrix of `n` columns, each from its number.
pub fn by_columns<const ROWS: usize>(
    n: usize,
    column: impl Fn(usize) -> [f64; ROWS] + Sync,
    context: Context,
) -> Result<Array2<f64>> {
    context.fill_columns((ROWS, n), SAMPLES_PER_TASK, |run, mut out| {
        for (at, i) in run.enumerate() {
            column(i).into_iter().enumerate().for_each(|(row, x)| out[[row, at]] = x);
        }
    })
}

/// A leave-one-out kernel density of fixed residuals, mixed with a heavy tail.
#[derive(Clone)]
pub struct KernelErrors<'a> {
    /// The residuals over the bandwidth, 1 × n.
    anchors: Array2<f64>,
    /// Zero for far residuals and one for the rest, 1 × n.
    weights: Array2<f64>,
    bandwidth: f64,
    /// The mass of the tail, in kernels.
    tail: f64,
    /// Smoothing flattens ρ; this multiple restores E(−eρ′) = 1, so that g keeps its meaning.
    power: f64,
    groups: Option<&'a Groups>,
}

impl<'a> KernelErrors<'a> {
    fn plain(residuals: &Array1<f64>, bandwidth: f64, groups: Option<&'a Groups>) -> Self {
        let row = residuals.view().insert_axis(Axis(0));
        let weights = row.mapv(|e| f64::from(e.abs() < FAR));
        let n = residuals.len() as f64;
        let tail = (n - weights.sum() + 1.0 + 0.25 * n.sqrt()) * bandwidth * (2.0 * PI).sqrt();
        Self {
            anchors: row.mapv(|e| e.clamp(-FAR, FAR) / bandwidth),
            weights,
            bandwidth,
            tail,
            power: 1.0,
            groups,
        }
    }

    pub fn new(
        residuals: &Array1<f64>,
        bandwidth: f64,
        groups: Option<&'a Groups>,
        context: Context,
    ) -> Result<Self> {
        let plain = Self::plain(residuals, bandwidth, groups);
        let pull =
            -plain.log_density(residuals, context)?.row(1).dot(residuals) / residuals.len() as f64;
        Ok(Self { power: pull.max(0.1).recip(), ..plain })
    }

    /// The bandwidth with the highest leave-one-out likelihood.
    pub fn best_bandwidth(
        residuals: &Array1<f64>,
        grid: &BandwidthGrid,
        groups: Option<&'a Groups>,
        context: Context,
    ) -> Result<Best> {
        let value = |b: &[f64]| {
            let log_sums = Self::plain(residuals, b[0], groups).log_density(residuals, context)?;
            let n = residuals.len() as f64;
            // Measured from about a normal density, so that the grid's tolerance is a small one.
            Ok(log_sums.row(0).sum() - n * (n * b[0]).ln() + 0.5 * n)
        };
        grid.search(value, context)
    }

    fn log_density(&self, errors: &ArrayRef1<f64>, context: Context) -> Result<Array2<f64>> {
        let b = self.bandwidth;
        let targets = (errors / b).insert_axis(Axis(0));
        let kernel = Kernel::between(self.anchors.view(), targets.view())?.apart(self.groups);
        let sums = kernel.sums(&self.weights, Derivatives { axes: 1, order: 2 }, context)?;
        let sums = sums.slice(s![0, .., ..]);
        let column = |i: usize| {
            let (e, gap) = (errors[i], targets[[0, i]] - self.anchors[[0, i]]);
            let own = self.weights[[0, i]] * (-0.5 * gap * gap).exp();
            // Student's density with two degrees of freedom.
            let inverse = (2.0 + e * e).recip();
            let tail = self.tail * inverse * inverse.sqrt();
            let total = (sums[[0, i]] - own).max(0.0) + tail;
            let slope = ((sums[[1, i]] + gap * own) / b - 3.0 * e * inverse * tail) / total;
            let curvature = (sums[[2, i]] - (gap * gap - 1.0) * own) / (b * b)
                + (15.0 * e * e * inverse - 3.0) * inverse * tail;
            [total.ln(), slope, curvature / total - slope * slope].map(|x| x * self.power)
        };
        by_columns(errors.len(), column, context)
    }
}
