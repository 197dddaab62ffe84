//! The kernel log likelihood Σ_i log f̂(y_i | v_i), and its derivatives in the indices v.
//!
//! It is the difference of two terms of the form Σ_i log S_i, with S_i = c_i + Σ_{j≠i} K(z_i − z_j):
//! one with z = (v, y), and one with z = v. The indices move as v_a + θ_a'c, where the columns of
//! `across` are the c_i; parameters are ordered by index, then by row of `across`.

use ndarray::{Array1, Array2, ArrayRef1, ArrayRef2, Axis, s};

use super::evaluation::{Evaluation, Level, own_hessian, sum_of_logs};
use super::kernel::MAX_PAIRS;
use super::term::Term;
use super::{Derivatives, Kernel, pairs};
use crate::numeric::error::Result;
use crate::numeric::parallel::Context;
use crate::stats::groups::Groups;

/// A response and its bandwidths.
pub struct Conditional<'a> {
    /// One for each index.
    bandwidths: Array1<f64>,
    response: Array1<f64>,
    /// The marginal density, which joins each sum as one more observation. Without it, the own
    /// point stays in the sums and f̂ is held fixed in the derivatives, as in the paper.
    marginal: Option<Array1<f64>>,
    /// Σ_i log of the marginal, so that values are gains over no dependence.
    baseline: f64,
    groups: Option<&'a Groups>,
}

impl<'a> Conditional<'a> {
    /// `bandwidths` has one entry for each index, and then the response's.
    pub fn new(
        response: &ArrayRef1<f64>,
        bandwidths: &[f64],
        leave_one_out: bool,
        groups: Option<&'a Groups>,
        context: Context,
    ) -> Result<Self> {
        let (n, d) = (response.len(), bandwidths.len() - 1);
        let response = response / bandwidths[d];
        let kernel = Kernel::among(response.view().insert_axis(Axis(0)))?.apart(groups);
        let sums = kernel.sums(&Array2::ones((1, n)), Derivatives::NONE, context)?;
        // A share of the own point stays, so that a lone y has a density above zero.
        let left_out = if leave_one_out { 0.9 } else { 0.0 };
        let mates = |i: usize| groups.map_or(0, |x| x.members(x.labels()[i]).len() - 1);
        let marginal = Array1::from_shape_fn(n, |i| {
            (sums[[0, 0, i]] - left_out) / ((n - mates(i)) as f64 - left_out)
        });
        Ok(Self {
            bandwidths: bandwidths[..d].iter().copied().collect(),
            baseline: sum_of_logs(&marginal),
            marginal: leave_one_out.then_some(marginal),
            response,
            groups,
        })
    }

    pub fn value(&self, indices: &ArrayRef2<f64>, context: Context) -> Result<f64> {
        Ok(self.evaluate(indices, &Array2::zeros((0, 0)), Level::Value, context)?.value)
    }

    pub fn scores(&self, indices: &ArrayRef2<f64>, context: Context) -> Result<Array2<f64>> {
        Ok(self.evaluate(indices, &Array2::zeros((0, 0)), Level::Scores, context)?.scores)
    }

    /// `across` is read from `Level::RoughHessian` on.
    pub fn evaluate(
        &self,
        indices: &ArrayRef2<f64>,
        across: &ArrayRef2<f64>,
        level: Level,
        context: Context,
    ) -> Result<Evaluation> {
        let (d, n) = indices.dim();
        let per_bandwidth = self.bandwidths.recip();
        let per_row = per_bandwidth.view().insert_axis(Axis(1));
        let mut points = Array2::zeros((d + 1, n));
        for (a, index) in indices.outer_iter().enumerate() {
            points.row_mut(a).scaled_add(per_bandwidth[a], &index);
        }
        points.row_mut(d).assign(&self.response);
        let kernel =
            |rows: usize| Ok(Kernel::among(points.slice(s![..rows, ..]))?.apart(self.groups));
        let (size, in_pairs) =
            (n as f64, self.marginal.as_ref().filter(|_| level <= Level::RoughHessian));
        let pays = |cost: f64| in_pairs.filter(|_| pairs::COST * size * size <= cost);
        let by_pairs = |marginal: &Array1<f64>| {
            pairs::evaluate(&points, marginal, self.groups, level, context)
        };
        let least = Kernel::least_cost(d + 1, size, size) + Kernel::least_cost(d, size, size);
        let mut out = if let Some(marginal) = pays(least).filter(|_| size * size <= MAX_PAIRS) {
            by_pairs(marginal)?
        } else {
            let kernels = [kernel(d + 1)?, kernel(d)?];
            match pays(kernels[0].cost + kernels[1].cost) {
                Some(marginal) => by_pairs(marginal)?,
                None => self.by_kernel_sums(&kernels, d, across, level, context)?,
            }
        };
        out.value -= self.baseline;
        let m = across.nrows();
        if level == Level::RoughHessian {
            out.hessian = own_hessian(&out.curvatures, across);
        }
        if level >= Level::Scores {
            out.scores *= &per_row;
        }
        if level >= Level::RoughHessian {
            let per_parameter = Array2::from_shape_fn((d * m, 1), |(k, _)| per_bandwidth[k / m]);
            out.hessian = out.hessian * &per_parameter * per_parameter.t();
            if level == Level::Influence && self.marginal.is_some() {
                out.parts *= &per_parameter;
                out.curvatures *= &(&per_row * &per_row.t()).insert_axis(Axis(2));
            }
        }
        Ok(out)
    }

    /// The term with y, less the one without.
    fn by_kernel_sums(
        &self,
        kernels: &[Kernel; 2],
        d: usize,
        across: &ArrayRef2<f64>,
        level: Level,
        context: Context,
    ) -> Result<Evaluation> {
        let ones = Array1::ones(self.response.len());
        let term = |k: usize, extra: &Array1<f64>| {
            let term = Term { kernel: &kernels[k], d, across, context };
            term.evaluate(extra.view(), self.marginal.is_some(), level)
        };
        let (joint, alone) =
            context.join(|| term(0, self.marginal.as_ref().unwrap_or(&ones)), || term(1, &ones));
        let (joint, alone) = (joint?, alone?);
        Ok(Evaluation {
            value: joint.value - alone.value,
            scores: joint.scores - alone.scores,
            hessian: joint.hessian - alone.hessian,
            parts: joint.parts - alone.parts,
            curvatures: joint.curvatures - alone.curvatures,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::density::Path;
    use crate::numeric::simd::on_every_instruction_set;
    use crate::numeric::vectors::noise;

    #[test]
    fn the_sweep_over_pairs_matches_exact_kernel_sums() {
        for (d, n) in [(1, 9), (2, 211), (3, 40), (6, 24)] {
            let points = Array2::from_shape_fn((d + 1, n), |(a, i)| 2.0 * noise(a * n + i));
            let groups = Groups::new((0..n).map(|i| i * i % 23).collect());
            for groups in [None, Some(&groups)] {
                on_every_instruction_set(|| check(&points, groups));
            }
        }
    }

    fn check(points: &Array2<f64>, groups: Option<&Groups>) {
        let (d, serial, none) = (points.nrows() - 1, Context::SERIAL, Array2::zeros((0, 0)));
        let density =
            Conditional::new(&points.row(d), &vec![1.0; d + 1], true, groups, serial).unwrap();
        let kernels = [d + 1, d].map(|rows| {
            let points = points.slice(s![..rows, ..]);
            Kernel::by_path(points, points, Path::Exact).unwrap().apart(groups)
        });
        for level in [Level::Value, Level::Scores, Level::RoughHessian] {
            let marginal = density.marginal.as_ref().unwrap();
            let found = pairs::evaluate(points, marginal, groups, level, serial).unwrap();
            let expected = density.by_kernel_sums(&kernels, d, &none, level, serial).unwrap();
            let (scores, bends) =
                (found.scores - expected.scores, found.curvatures - expected.curvatures);
            assert!((found.value - expected.value).abs() < 1e-5);
            assert!(scores.iter().chain(&bends).all(|x| x.abs() < 1e-6));
        }
    }
}
