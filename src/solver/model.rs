//! The estimators behind one interface: solve for the directions, and say how sure they are.

use ndarray::{Array2, ArrayRef2, Axis};

use super::adjusted::SplineBasis;
use super::adjusted::errors::{Errors, KernelErrors};
use super::adjusted::{self, Curves, State};
use super::chart::Chart;
use super::moments::{Moment, Moments, leading};
use super::newton::{Limits, Maximum, Objective, maximize};
use super::sandwich::Influence;
use super::{Sample, paper, ranks, sfadr};
use crate::numeric::error::Result;
use crate::numeric::linalg::product;
use crate::numeric::parallel::Context;

/// Lists of bandwidths hold one for each index, and then the response's.
#[derive(Clone)]
pub enum Model {
    Ranks(Vec<f64>),
    /// `residuals` is that of `adjusted::Draft`.
    Adjusted {
        curves: Box<Curves>,
        residuals: Array2<f64>,
        bandwidth: f64,
    },
    Paper(Vec<f64>),
    /// With the curvature of a nearby solution, if there is one.
    Sfadr(Vec<f64>, Option<Array2<f64>>),
    Moments {
        moment: Moment,
        slices: usize,
    },
}

/// A likelihood at its maximum.
pub enum Solved<'a> {
    Ranks(ranks::Likelihood<'a>),
    Adjusted(Box<adjusted::Likelihood<'a>>, Array2<f64>),
    Paper(paper::Equation<'a>),
}

pub struct Solution<'a> {
    pub chart: Chart,
    /// `None` for the estimators that have no likelihood.
    pub solved: Option<Solved<'a>>,
}

impl Model {
    pub fn solve<'a>(
        &self,
        sample: Sample<'a>,
        start: &ArrayRef2<f64>,
        limits: Limits,
        context: Context,
    ) -> Result<Maximum<Solution<'a>>> {
        let chart = Chart::new(start)?;
        Ok(match self {
            Self::Ranks(bandwidths) => {
                let likelihood = ranks::Likelihood::new(sample, bandwidths, context)?;
                let top = likelihood.solve(chart, limits, context)?;
                top.map(|chart| Solution { chart, solved: Some(Solved::Ranks(likelihood)) })
            }
            Self::Adjusted { curves, residuals, bandwidth } => {
                let [residuals, mean_variances] = [0, 1].map(|k| residuals.row(k).to_owned());
                let errors = Errors::Kernel(KernelErrors::new(
                    &residuals,
                    *bandwidth,
                    sample.groups,
                    context,
                )?);
                let basis = SplineBasis::new(&curves.knots)?;
                let likelihood = adjusted::Likelihood::new(
                    sample,
                    basis,
                    curves.penalties.clone(),
                    mean_variances,
                    errors,
                );
                let state = State { chart, coefficients: curves.coefficients.clone() };
                maximize(&likelihood, state, limits, context)?.map(
                    |State { chart, coefficients }| Solution {
                        chart,
                        solved: Some(Solved::Adjusted(Box::new(likelihood), coefficients)),
                    },
                )
            }
            Self::Paper(bandwidths) => {
                let equation = paper::Equation::new(sample, bandwidths, context)?;
                let top = equation.solve(chart, limits, context)?;
                top.map(|chart| Solution { chart, solved: Some(Solved::Paper(equation)) })
            }
            Self::Sfadr(bandwidths, curvature) => {
                let equations = sfadr::Equations::new(sample, bandwidths, context)?
                    .with_curvature(curvature.clone());
                maximize(&equations, chart, limits, context)?
                    .map(|chart| Solution { chart, solved: None })
            }
            Self::Moments { moment, slices } => {
                let matrix =
                    Moments::new(&sample.factors, &sample.response, *slices).matrix(*moment);
                let chart = Chart::new(&leading(&matrix, start.ncols())?)?;
                Maximum {
                    point: Solution { chart, solved: None },
                    value: 0.0,
                    converged: true,
                    steps: 0,
                }
            }
        })
    }

    /// The model for samples that differ little from `sample`, on which it peaks at `chart`.
    pub fn near(&self, sample: Sample, chart: &Chart, context: Context) -> Result<Self> {
        let Self::Sfadr(bandwidths, _) = self else { return Ok(self.clone()) };
        let at = sfadr::Equations::new(sample, bandwidths, context)?.expand(chart, context)?;
        let lift = chart.lift();
        Ok(Self::Sfadr(
            bandwidths.clone(),
            Some(product(&lift, &product(&at.curvature, &lift.t()))),
        ))
    }

    /// The model for some `rows`, whose `indices` (d × rows) are about to be standardised afresh.
    pub fn for_rows(&self, rows: &[usize], indices: &ArrayRef2<f64>) -> Self {
        let Self::Adjusted { curves, residuals, bandwidth } = self else { return self.clone() };
        let mut curves = curves.clone();
        for ((low, high), index) in curves.knots.ends.iter_mut().zip(indices.outer_iter()) {
            let (mean, deviation) = (index.mean().expect("at least one sample"), index.std(0.0));
            (*low, *high) = ((*low - mean) / deviation, (*high - mean) / deviation);
        }
        Self::Adjusted { curves, residuals: residuals.select(Axis(1), rows), bandwidth: *bandwidth }
    }
}

impl Solved<'_> {
    /// The derivative of the log likelihood in each sample's indices, with the link held fixed.
    pub fn scores(&self, indices: &ArrayRef2<f64>, context: Context) -> Result<Array2<f64>> {
        match self {
            Self::Ranks(likelihood) => likelihood.scores(indices, context),
            Self::Adjusted(likelihood, coefficients) => {
                likelihood.scores(indices, coefficients, context)
            }
            Self::Paper(equation) => equation.scores(indices, context),
        }
    }

    pub fn influence(&self, chart: &Chart, context: Context) -> Result<Influence> {
        match self {
            Self::Ranks(likelihood) => likelihood.influence(chart, context),
            Self::Adjusted(likelihood, coefficients) => {
                let state = State { chart: chart.clone(), coefficients: coefficients.clone() };
                likelihood.influence(&state, context)
            }
            Self::Paper(equation) => equation.influence(chart, context),
        }
    }
}
