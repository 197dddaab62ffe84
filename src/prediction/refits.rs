//! The index model, solved again without each fold.

use ndarray::{Array1, Array2, ArrayRef2, Axis};

use super::folds::Folds;
use crate::numeric::error::Result;
use crate::numeric::linalg::product;
use crate::numeric::parallel::Context;
use crate::solver::Sample;
use crate::solver::model::{Model, Solved};
use crate::solver::newton::Limits;

pub struct Refit {
    /// Of all the samples, d × n.
    pub indices: Array2<f64>,
    /// The curve m at the fold's own samples, for the adjusted model.
    pub means: Option<Array1<f64>>,
}

pub fn refits(
    sample: Sample,
    model: &Model,
    start: &ArrayRef2<f64>,
    folds: &Folds,
    limits: Limits,
    context: Context,
) -> Result<Vec<Refit>> {
    let refit = |fold: usize| {
        let rows = folds.outside(fold);
        let factors = sample.factors.select(Axis(1), &rows).as_standard_layout().into_owned();
        let response = sample.response.select(Axis(0), &rows);
        let mut model = model.clone();
        if let Model::Adjusted { residuals, .. } = &mut model {
            *residuals = residuals.select(Axis(1), &rows);
        }
        let groups = sample.groups.map(|groups| groups.of_rows(&rows));
        let own = Sample {
            factors: factors.view(),
            response: response.view(),
            groups: groups.as_ref(),
            prior: sample.prior.reborrow(),
        };
        let top = model.solve(own, start, limits, context.serial())?.point;
        let indices = product(&top.chart.directions.t(), &sample.factors);
        let means = match (model, top.solved) {
            (Model::Adjusted { mut curves, .. }, Some(Solved::Adjusted(_, coefficients))) => {
                curves.coefficients = coefficients;
                let at = indices.select(Axis(1), &folds.members[fold]);
                Some(curves.evaluate(&at, context.serial())?.row(0).to_owned())
            }
            _ => None,
        };
        Ok(Refit { indices, means })
    };
    context.map(folds.count(), refit)?.into_iter().collect()
}
