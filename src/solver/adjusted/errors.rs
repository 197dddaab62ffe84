//! The log density ρ of the standardised errors, with two derivatives.

use std::f64::consts::PI;

use ndarray::{Array1, Array2, ArrayRef1, ArrayRef2, Axis, Zip, s};

use crate::density::{Derivatives, Kernel, Path};
use crate::error::Result;
use crate::parallel::Context;
use crate::solver::ladder::{Ladder, Top};

/// Degrees of freedom of the Student errors.
pub const FREEDOM: f64 = 4.0;
/// Errors beyond this are left to the heavy tail, and get no kernel.
const FAR: f64 = 12.0;

/// (y − m)·exp(−g), from the rows m and g of `curves`.
pub fn standardize(response: &ArrayRef1<f64>, curves: &ArrayRef2<f64>) -> Array1<f64> {
    Zip::from(response)
        .and(curves.row(0))
        .and(curves.row(1))
        .map_collect(|y, m, g| (y - m) * (-g).exp())
}

#[derive(Clone)]
pub enum Errors {
    /// Robust to anything, and so the start.
    Student,
    Kernel(KernelErrors),
}

impl Errors {
    /// Rows ρ, ρ′ and ρ″; entry i of `errors` belongs to sample i.
    pub fn log_density(&self, errors: &Array1<f64>, context: Context) -> Result<Array2<f64>> {
        match self {
            Self::Kernel(kernel) => kernel.log_density(errors, context),
            Self::Student => Ok(rows_of(errors.len(), |i| {
                let (e, inverse) = (errors[i], (FREEDOM + errors[i] * errors[i]).recip());
                let weight = (FREEDOM + 1.0) * inverse;
                [
                    0.5 * (FREEDOM + 1.0) * inverse.ln(),
                    -weight * e,
                    -weight * inverse * (FREEDOM - e * e),
                ]
            })),
        }
    }
}

fn rows_of(n: usize, column: impl Fn(usize) -> [f64; 3]) -> Array2<f64> {
    let mut rows = Array2::zeros((3, n));
    (0..n).for_each(|i| [rows[[0, i]], rows[[1, i]], rows[[2, i]]] = column(i));
    rows
}

/// A leave-one-out kernel density of fixed residuals, mixed with a heavy tail.
#[derive(Clone)]
pub struct KernelErrors {
    /// The residuals over the bandwidth, 1 × n.
    anchors: Array2<f64>,
    /// Zero for far residuals and one for the rest, 1 × n.
    weights: Array2<f64>,
    bandwidth: f64,
    /// The mass of the tail, in kernels.
    tail: f64,
    /// Smoothing flattens ρ; this multiple restores E(−eρ′) = 1, so that g keeps its meaning.
    power: f64,
    path: Path,
}

impl KernelErrors {
    fn plain(residuals: &Array1<f64>, bandwidth: f64, path: Path) -> Self {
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
            path,
        }
    }

    pub fn new(
        residuals: &Array1<f64>,
        bandwidth: f64,
        path: Path,
        context: Context,
    ) -> Result<Self> {
        let plain = Self::plain(residuals, bandwidth, path);
        let pull =
            -plain.log_density(residuals, context)?.row(1).dot(residuals) / residuals.len() as f64;
        Ok(Self { power: pull.max(0.1).recip(), ..plain })
    }

    /// The bandwidth with the highest leave-one-out likelihood.
    pub fn best_bandwidth(
        residuals: &Array1<f64>,
        ladder: &Ladder,
        path: Path,
        context: Context,
    ) -> Result<Top> {
        let value = |b: &[f64]| {
            let log_sums = Self::plain(residuals, b[0], path).log_density(residuals, context)?;
            let n = residuals.len() as f64;
            // Measured from about a normal density, so that the ladder's tolerance is a small one.
            Ok(log_sums.row(0).sum() - n * (n * b[0]).ln() + 0.5 * n)
        };
        ladder.climb(value, context)
    }

    fn log_density(&self, errors: &Array1<f64>, context: Context) -> Result<Array2<f64>> {
        let b = self.bandwidth;
        let targets = (errors / b).insert_axis(Axis(0));
        let kernel = Kernel::between(self.anchors.view(), targets.view(), self.path)?;
        let sums = kernel.sums(&self.weights, Derivatives { axes: 1, order: 2 }, context)?;
        let sums = sums.slice(s![0, .., ..]);
        Ok(rows_of(errors.len(), |i| {
            let (e, gap) = (errors[i], targets[[0, i]] - self.anchors[[0, i]]);
            let own = self.weights[[0, i]] * (-0.5 * gap * gap).exp();
            // Student's density with two degrees of freedom.
            let inverse = (2.0 + e * e).recip();
            let tail = self.tail * inverse * inverse.sqrt();
            let total = (sums[[0, i]] - own).max(0.0) + tail;
            let slope = ((sums[[1, i]] + gap * own) / b - 3.0 * e * inverse * tail) / total;
            let bend = (sums[[2, i]] - (gap * gap - 1.0) * own) / (b * b)
                + (15.0 * e * e * inverse - 3.0) * inverse * tail;
            [total.ln(), slope, bend / total - slope * slope].map(|x| x * self.power)
        }))
    }
}
