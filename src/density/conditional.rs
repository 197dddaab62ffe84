//! The kernel log likelihood Σ_i log f̂(y_i | v_i), and its derivatives in the indices v.
//!
//! It is the difference of two terms of the form Σ_i log S_i, with S_i = c_i + Σ_{j≠i} K(z_i − z_j):
//! one with z = (v, y), and one with z = v. The indices move as v_a + θ_a'c, where the columns of
//! `across` are the c_i; parameters are ordered by index, then by row of `across`.

use ndarray::{
    Array1, Array2, Array3, ArrayRef1, ArrayRef2, ArrayView1, Axis, Zip, azip, concatenate, s,
};

use super::{Derivatives, Kernel};
use crate::numeric::error::Result;
use crate::numeric::linalg::{add_product, product};
use crate::numeric::parallel::Context;
use crate::stats::groups::Groups;

/// How much to compute; each level includes those before it.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Level {
    Value,
    Scores,
    /// A Hessian from each sample's own curvature alone. It lacks the terms that pair two samples,
    /// which average out, and which need a kernel sum for each row of `across`.
    RoughHessian,
    Hessian,
    Influence,
}

#[derive(Default)]
pub struct Evaluation {
    pub value: f64,
    /// d × n: the derivative in each sample's indices.
    pub scores: Array2<f64>,
    /// The derivative in θ (columns) of Σ_i scores_i ⊗ c_i (rows).
    pub hessian: Array2<f64>,
    /// Parameters × n: each sample's whole part in the gradient.
    pub parts: Array2<f64>,
    /// d × d × n: the second derivative in each sample's own indices.
    pub curvatures: Array3<f64>,
}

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
        let ones = Array1::ones(n);
        let term = |rows: usize, extra: &Array1<f64>| {
            let kernel = Kernel::among(points.slice(s![..rows, ..]))?.apart(self.groups);
            let term = Term { kernel, d, across, context };
            term.evaluate(extra.view(), self.marginal.is_some(), level)
        };
        let (joint, alone) = context
            .join(|| term(d + 1, self.marginal.as_ref().unwrap_or(&ones)), || term(d, &ones));
        let (mut out, alone) = (joint?, alone?);
        out.value -= alone.value + self.baseline;
        if level >= Level::Scores {
            out.scores = (out.scores - alone.scores) * per_row;
        }
        if level >= Level::RoughHessian {
            let m = across.nrows();
            let per_parameter = Array2::from_shape_fn((d * m, 1), |(k, _)| per_bandwidth[k / m]);
            out.hessian = (out.hessian - alone.hessian) * &per_parameter * per_parameter.t();
            if level == Level::Influence && self.marginal.is_some() {
                out.parts = (out.parts - alone.parts) * &per_parameter;
                let per_pair = (&per_row * &per_row.t()).insert_axis(Axis(2));
                out.curvatures = (out.curvatures - alone.curvatures) * per_pair;
            }
        }
        Ok(out)
    }
}

fn sum_of_logs(values: &Array1<f64>) -> f64 {
    // Sixteen factors cannot overflow, and save fifteen logarithms.
    let groups = values.as_slice().expect("contiguous values").chunks(16);
    groups.map(|group| group.iter().product::<f64>().ln()).sum()
}

struct Term<'a> {
    kernel: Kernel<'a>,
    d: usize,
    across: &'a ArrayRef2<f64>,
    context: Context<'a>,
}

impl Term<'_> {
    fn sums(&self, weights: &ArrayRef2<f64>, order: usize) -> Result<Array3<f64>> {
        self.kernel.sums(weights, Derivatives { axes: self.d, order }, self.context)
    }

    /// With `whole`, a sample's score includes its part in the other samples' sums.
    fn evaluate(&self, extra: ArrayView1<f64>, whole: bool, level: Level) -> Result<Evaluation> {
        let (d, n, order) = (self.d, extra.len(), (level as usize).min(2));
        let mut weights = Array2::ones((1, n));
        if level >= Level::Hessian {
            weights = concatenate![Axis(0), weights, self.across.view()];
        }
        let sums = self.sums(&weights, order)?;
        let (own, moved) = (sums.slice(s![0, .., ..]), sums.slice(s![1.., .., ..]));
        let totals =
            Zip::from(own.row(0)).and(extra).map_collect(|sum, c| (sum - 1.0).max(0.0) + c);
        let mut out = Evaluation { value: sum_of_logs(&totals), ..Default::default() };
        if level == Level::Value {
            return Ok(out);
        }
        let r = totals.recip();
        // r_i ∂S_i, and then Σ_j r_j ∂K_ij, for every derivative ∂.
        let mut pulls = &own * &r;
        let slopes = pulls.slice(s![1..=d, ..]).to_owned();
        if whole {
            pulls += &self.sums(&r.view().insert_axis(Axis(0)), order)?.index_axis(Axis(0), 0);
        }
        out.scores = pulls.slice(s![1..=d, ..]).to_owned();
        if level == Level::Scores {
            return Ok(out);
        }

        let (m, pair) = (self.across.nrows(), Derivatives { axes: d, order });
        let curvature = |a: usize, b: usize| {
            let own_term = if a == b { 2.0 } else { 0.0 };
            &pulls.row(pair.second(a, b)) + own_term * &r - &slopes.row(a) * &slopes.row(b)
        };
        out.hessian = Array2::zeros((d * m, d * m));
        if level == Level::RoughHessian {
            for (a, b) in (0..d).flat_map(|a| (0..d).map(move |b| (a, b))) {
                let mut block = out.hessian.slice_mut(s![a * m..(a + 1) * m, b * m..(b + 1) * m]);
                add_product(
                    &mut block,
                    1.0,
                    &(&self.across.view() * &curvature(a, b)),
                    &self.across.t(),
                );
            }
            return Ok(out);
        }
        // Row (a, k) is ∂ log S_i / ∂θ_ak.
        let mut gradients = Array2::zeros((d * m, n));
        for (row, gradient) in gradients.outer_iter_mut().enumerate() {
            let (a, k) = (row / m, row % m);
            azip!((g in gradient, &c in self.across.row(k), &slope in slopes.row(a), &r in &r,
                &sum in moved.slice(s![k, 1 + a, ..])) *g = c * slope - r * sum);
        }
        let mut curved = Array2::zeros((m, n));
        for (a, b) in (0..d).flat_map(|a| (0..d).map(move |b| (a, b))) {
            let at = pair.second(a, b);
            for (k, mut curved) in curved.outer_iter_mut().enumerate() {
                let share = if whole { 0.5 } else { 1.0 };
                azip!((t in &mut curved, &c in self.across.row(k), &pull in pulls.row(at), &r in &r,
                    &sum in moved.slice(s![k, at, ..])) *t = share * pull * c - r * sum);
                if !whole {
                    azip!((t in curved, &slope in slopes.row(a), &g in gradients.row(b * m + k)) *t -= slope * g);
                }
            }
            let block = s![a * m..(a + 1) * m, b * m..(b + 1) * m];
            add_product(&mut out.hessian.slice_mut(block), 1.0, self.across, &curved.t());
        }
        if !whole {
            return Ok(out);
        }
        out.hessian = &out.hessian + &out.hessian.t() - product(&gradients, &gradients.t());
        if level == Level::Influence {
            out.parts = self.parts(&r, &(&out.scores - &slopes), gradients)?;
            out.curvatures = Array3::zeros((d, d, n));
            for (a, b) in (0..d).flat_map(|a| (0..d).map(move |b| (a, b))) {
                out.curvatures.slice_mut(s![a, b, ..]).assign(&curvature(a, b));
            }
        }
        Ok(out)
    }

    /// The derivative of the gradient in each sample's weight; `back` is Σ_j r_j ∇K_ij.
    fn parts(&self, r: &Array1<f64>, back: &Array2<f64>, own: Array2<f64>) -> Result<Array2<f64>> {
        let m = self.across.nrows();
        let weighted = &own * r;
        let (moved, shared) = (self.sums(&(&self.across.view() * r), 1)?, self.sums(&weighted, 0)?);
        let mut parts = own + weighted - shared.index_axis(Axis(1), 0);
        for (row, part) in parts.outer_iter_mut().enumerate() {
            let (a, k) = (row / m, row % m);
            azip!((part in part, &c in self.across.row(k), &back in back.row(a),
                &sum in moved.slice(s![k, 1 + a, ..])) *part += c * back - sum);
        }
        Ok(parts)
    }
}
