//! Refits on subsets of the samples. No sample is drawn twice, which would defeat leave-one-out.

use ndarray::{Array2, ArrayRef2, ArrayView1, Axis};

use super::effects::effects;
use crate::design::Design;
use crate::factors::refine_factors;
use crate::numeric::error::{Error, Result};
use crate::numeric::linalg::{map_eigenvalues, orthonormalize, orthonormalize_in_order, product};
use crate::numeric::parallel::Context;
use crate::numeric::vectors::columns;
use crate::solver::Sample;
use crate::solver::chart::Chart;
use crate::solver::model::Model;
use crate::solver::newton::Limits;
use crate::solver::prior::Prior;
use crate::stats::groups::Groups;

/// The relative residual of a replicate's factors; far below their sampling error.
const FACTOR_TOLERANCE: f64 = 1e-3;

/// An estimate to repeat.
pub struct Original<'a> {
    pub model: &'a Model,
    pub response: ArrayView1<'a, f64>,
    /// d × n.
    pub indices: &'a ArrayRef2<f64>,
    pub groups: Option<&'a Groups>,
    pub prior: Prior<'a>,
    pub limits: Limits,
}

impl Original<'_> {
    /// The directions in the whitened `factors` of `rows`, aligned with the original; and whether they converged.
    fn repeat(
        &self,
        rows: &[usize],
        factors: &ArrayRef2<f64>,
        context: Context,
    ) -> Result<(Array2<f64>, bool)> {
        let indices = columns(self.indices, rows);
        let response = self.response.select(Axis(0), rows);
        let start = product(factors, &indices.t());
        let groups = self.groups.map(|groups| groups.of_rows(rows));
        let sample = Sample {
            factors: factors.view(),
            response: response.view(),
            groups: groups.as_ref(),
            prior: self.prior.reborrow(),
        };
        let top =
            self.model.for_rows(rows, &indices).solve(sample, &start, self.limits, context)?;
        let found = top.point.chart.directions;
        // Of all bases of the subspace, the one whose indices are nearest to the original's.
        let turn = orthonormalize(&product(&found.t(), &start))?;
        Ok((product(&found, &turn), top.converged))
    }

    /// The effects on `rows`, with the factor step redone; `None` if that fit fails.
    pub fn replicate(
        &self,
        design: &Design,
        loadings: &ArrayRef2<f64>,
        shrinkage: Option<ArrayView1<f64>>,
        rows: &[usize],
        context: Context,
    ) -> Result<Option<Array2<f64>>> {
        if rows.iter().all(|&i| self.response[i] == self.response[rows[0]]) {
            return Ok(None);
        }
        let outcome = design.with_subsample(rows, context, |part| {
            let found = refine_factors(part, loadings, FACTOR_TOLERANCE, context)?;
            let (directions, converged) =
                self.repeat(rows, &found.factors.t().as_standard_layout(), context)?;
            let directions = match shrinkage {
                Some(kept) => orthonormalize_in_order(directions * kept.insert_axis(Axis(1)))?,
                None => directions,
            };
            let effects = effects(&found.loadings, &directions) / part.scale().insert_axis(Axis(1));
            Ok((converged && effects.iter().all(|x| x.is_finite())).then_some(effects))
        });
        match outcome {
            Err(Error::Input(_) | Error::Numerical(_)) => Ok(None),
            other => other,
        }
    }

    /// Influences on the directions from leaving out each fold in turn, shared among its members.
    pub fn jackknife(
        &self,
        factors: &ArrayRef2<f64>,
        chart: &Chart,
        folds: &[usize],
        context: Context,
    ) -> Result<Array2<f64>> {
        let ((q, n), d) = (factors.dim(), chart.directions.ncols());
        let count = folds.iter().max().map_or(0, |last| last + 1);
        let sideways = product(&chart.complement, &chart.complement.t());
        let deviation = |fold: usize| {
            let rows: Vec<usize> = (0..n).filter(|&i| folds[i] != fold).collect();
            let mut part = columns(factors, &rows);
            part -= &(part.sum_axis(Axis(1)) / rows.len() as f64).insert_axis(Axis(1));
            // A factor that lives in the fold alone is left small, not blown up.
            let gram = product(&part, &part.t()) / rows.len() as f64;
            let whitening = map_eigenvalues(&gram, |x| x.max(1e-2).sqrt().recip())?;
            let (directions, _) =
                self.repeat(&rows, &product(&whitening, &part), context.serial())?;
            Ok(product(&sideways, &product(&whitening, &directions))
                .t()
                .iter()
                .copied()
                .collect::<Vec<_>>())
        };
        let deviations = context.map(count, deviation)?.into_iter().collect::<Result<Vec<_>>>()?;
        let mut deviations = Array2::from_shape_fn((d * q, count), |(k, fold)| deviations[fold][k]);
        deviations -= &(deviations.sum_axis(Axis(1)) / count as f64).insert_axis(Axis(1));
        // Each independent unit gets an equal part, so that the parts' squares add up to the fold's.
        let size = |i: usize| self.groups.map_or(1, |x| x.members(x.labels()[i]).len()) as f64;
        let mut units = vec![0.0; count];
        folds.iter().enumerate().for_each(|(i, &fold)| units[fold] += size(i).recip());
        let scale =
            |i: usize| -((count - 1) as f64 / count as f64 / units[folds[i]]).sqrt() / size(i);
        Ok(Array2::from_shape_fn((d * q, n), |(k, i)| deviations[[k, folds[i]]] * scale(i)))
    }
}
