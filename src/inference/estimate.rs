//! The last stage of a fit: solve the chosen model, take the supervised step, and find each sample's influence.

use ndarray::{Array2, ArrayRef2, Axis};

use crate::design::Design;
use crate::inference::effects::effects;
use crate::inference::resample::Original;
use crate::numeric::error::Result;
use crate::numeric::linalg::add_product;
use crate::numeric::parallel::Context;
use crate::solver::Sample;
use crate::solver::joint::{Joint, Problem, Supervision};
use crate::solver::model::{Model, Solution, Solved};
use crate::solver::newton::{Limits, Maximum};
use crate::solver::prior::Prior;

/// Leaving out a small fold moves the directions so little that a step or two finds them.
const JACKKNIFE: Limits = Limits { tolerance: 0.05, steps: 4 };

pub struct Plan<'a> {
    pub model: &'a Model,
    pub start: &'a ArrayRef2<f64>,
    pub limits: Limits,
    pub supervision: Supervision,
    /// Each sample's jackknife fold, for the models that have no likelihood.
    pub folds: &'a [usize],
}

pub struct Estimate {
    pub fit: Joint,
    pub effects: Array2<f64>,
    /// Row a·q + k, column i: what sample i adds to the error of β_ka.
    pub influence: Array2<f64>,
    /// Of the curves, for the adjusted model.
    pub coefficients: Option<Array2<f64>>,
    /// False if the supervised step did not settle; the fit is then the unsupervised one.
    pub settled: bool,
}

pub fn estimate(
    design: &Design,
    loadings: &ArrayRef2<f64>,
    sample: Sample,
    plan: &Plan,
    context: Context,
) -> Result<Maximum<Estimate>> {
    let top = plan.model.solve(sample, plan.start, plan.limits, context)?;
    let Solution { chart, solved } = &top.point;
    let problem = Problem { design, factors: &sample.factors.t(), loadings, chart };
    let (parts, inverse_curvature) = match solved {
        Some(solved) => solved.influence(chart, context).map(|x| (x.parts, x.inverse_curvature))?,
        None => {
            let indices = chart.indices(&sample.factors);
            let original = Original {
                model: &plan.model.near(sample, chart, context)?,
                response: sample.response,
                indices: &indices,
                groups: sample.groups,
                prior: Prior(None),
                limits: JACKKNIFE,
            };
            (
                original.jackknife(&sample.factors, chart, plan.folds, context)?,
                Array2::zeros((0, 0)),
            )
        }
    };
    let joint = match solved {
        Some(solved) if plan.supervision.strength > 0.0 => {
            problem.supervised(solved, &inverse_curvature, plan.supervision, context)?
        }
        _ => Some(problem.unsupervised()),
    };
    let settled = joint.is_some();
    let fit = joint.unwrap_or_else(|| problem.unsupervised());
    let (mut influence, q) = (Array2::zeros(parts.raw_dim()), fit.rotation.nrows());
    for (mut turned, parts) in
        influence.axis_chunks_iter_mut(Axis(0), q).zip(parts.axis_chunks_iter(Axis(0), q))
    {
        add_product(&mut turned, 1.0, &fit.rotation, &parts);
    }
    let coefficients = match solved {
        Some(Solved::Adjusted(_, coefficients)) => Some(coefficients.clone()),
        _ => None,
    };
    let effects = effects(&fit.loadings, &fit.directions);
    Ok(top.map(|_| Estimate { fit, effects, influence, coefficients, settled }))
}
