//! Local-linear regression.

use ndarray::{Array1, Array2, ArrayRef1, ArrayRef2, ArrayView1, Axis, s};

use super::{Derivatives, Kernel};
use crate::numeric::error::Result;
use crate::numeric::linalg::{Cholesky, product};
use crate::numeric::parallel::Context;

pub const MAX_INDICES: usize = 6;
/// Where neighbours run out, this much weight pulls the slope, and then the level, to the global line.
const SLOPE_PRIOR: f64 = 0.02;
const LEVEL_PRIOR: f64 = 1e-3;

/// A response as a global line in the indices, plus what a local line makes of the rest.
pub struct LocalLinear<'a> {
    indices: &'a ArrayRef2<f64>,
    /// The intercept, then the slopes.
    line: Array1<f64>,
    rest: Array1<f64>,
}

impl<'a> LocalLinear<'a> {
    pub fn new(indices: &'a ArrayRef2<f64>, y: &ArrayRef1<f64>) -> Self {
        let design = with_ones(indices);
        let gram = Cholesky::new(&product(&design, &design.t()));
        let line = gram.map_or(Array1::zeros(design.nrows()), |g| g.solve_vector(&design.dot(y)));
        Self { indices, rest: &y.view() - along(&line, indices), line }
    }

    /// The fit at `targets`.
    pub fn predict(
        &self,
        targets: &ArrayRef2<f64>,
        bandwidths: &ArrayRef1<f64>,
        context: Context,
    ) -> Result<Array1<f64>> {
        let (d, n) = self.indices.dim();
        let bandwidths = bandwidths.view().insert_axis(Axis(1));
        let sources = &self.indices.view() / &bandwidths;
        let scaled = &targets.view() / &bandwidths;
        let kernel = Kernel::between(sources.view(), scaled.view())?;
        // The derivatives of a Gaussian sum are its moments about the target.
        let derivatives = Derivatives { axes: d, order: 2 };
        let mut sums = kernel.sums(
            &with_ones(&self.rest.view().insert_axis(Axis(0))),
            derivatives,
            context,
        )?;
        for a in 0..d {
            let (mass, mut curvature) =
                sums.multi_slice_mut((s![0, 0, ..], s![0, derivatives.second(a, a), ..]));
            curvature += &mass;
        }
        // The grid's error grows with the mass within reach; the priors stay above it.
        let floor = 1.0 + 1e-4 * n as f64;
        let level = |i: usize| {
            let (mass, total) = (sums.slice(s![0, .., i]), sums.slice(s![1, .., i]));
            local_level(mass, total, derivatives, floor)
        };
        Ok(along(&self.line, targets) + (0..sums.dim().2).map(level).collect::<Array1<_>>())
    }
}

/// The intercept of the weighted least-squares line, by eliminating the slopes one at a time.
fn local_level(mass: ArrayView1<f64>, total: ArrayView1<f64>, at: Derivatives, floor: f64) -> f64 {
    let d = at.axes;
    // The lower triangle of the normal equations; unknown 0 is the level.
    let (mut gram, mut right) = ([[0.0; MAX_INDICES + 1]; MAX_INDICES + 1], [0.0; MAX_INDICES + 1]);
    for a in 0..=d {
        (gram[a][0], right[a]) = (mass[a], total[a]);
        (1..=a).for_each(|b| gram[a][b] = mass[at.second(a - 1, b - 1)]);
        gram[a][a] = gram[a][a].max(0.0) + floor * if a == 0 { LEVEL_PRIOR } else { SLOPE_PRIOR };
    }
    for pivot in (1..=d).rev() {
        for a in 0..pivot {
            let ratio = gram[pivot][a] / gram[pivot][pivot];
            right[a] -= ratio * right[pivot];
            (0..=a).for_each(|b| gram[a][b] -= ratio * gram[pivot][b]);
        }
    }
    right[0] / gram[0][0].max(floor * LEVEL_PRIOR)
}

fn with_ones(rows: &ArrayRef2<f64>) -> Array2<f64> {
    let mut out = Array2::ones((rows.nrows() + 1, rows.ncols()));
    out.slice_mut(s![1.., ..]).assign(rows);
    out
}

fn along(line: &Array1<f64>, points: &ArrayRef2<f64>) -> Array1<f64> {
    let mut values = Array1::from_elem(points.ncols(), line[0]);
    points.outer_iter().zip(line.slice(s![1..])).for_each(|(row, &b)| values.scaled_add(b, &row));
    values
}
