//! One term Σ_i log S_i of the kernel likelihood, and its derivatives, from kernel sums.

use ndarray::{Array1, Array2, Array3, ArrayRef2, ArrayView1, Axis, Zip, azip, concatenate, s};

use super::evaluation::{Evaluation, Level, sum_of_logs};
use super::{Derivatives, Kernel};
use crate::numeric::error::Result;
use crate::numeric::linalg::{add_product, product};
use crate::numeric::parallel::Context;

pub struct Term<'a, 'k> {
    pub kernel: &'a Kernel<'k>,
    pub d: usize,
    pub across: &'a ArrayRef2<f64>,
    pub context: Context<'a>,
}

impl Term<'_, '_> {
    fn sums(&self, weights: &ArrayRef2<f64>, order: usize) -> Result<Array3<f64>> {
        self.kernel.sums(weights, Derivatives { axes: self.d, order }, self.context)
    }

    /// With `whole`, a sample's score includes its part in the other samples' sums.
    pub fn evaluate(
        &self,
        extra: ArrayView1<f64>,
        whole: bool,
        level: Level,
    ) -> Result<Evaluation> {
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
        if matches!(level, Level::RoughHessian | Level::Influence) {
            out.curvatures = Array3::zeros((d, d, n));
            for (a, b) in (0..d).flat_map(|a| (0..d).map(move |b| (a, b))) {
                let own_term = if a == b { 2.0 } else { 0.0 };
                azip!((x in out.curvatures.slice_mut(s![a, b, ..]), &pull in pulls.row(pair.second(a, b)),
                    &r in &r, &a in slopes.row(a), &b in slopes.row(b)) *x = pull + own_term * r - a * b);
            }
        }
        if level == Level::RoughHessian {
            return Ok(out);
        }
        out.hessian = Array2::zeros((d * m, d * m));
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
