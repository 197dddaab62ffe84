//! The leave-one-out kernel likelihood as a function of the directions, and of the bandwidths.

use ndarray::{Array2, ArrayRef1, ArrayRef2};

use super::Sample;
use super::bandwidths::{BandwidthGrid, Best};
use super::chart::{self, Chart};
use super::newton::{Expansion, Limits, Maximum, Objective, maximize};
use super::prior::Prior;
use super::sandwich::{Influence, inverse_rows};
use crate::density::conditional::Conditional;
use crate::density::evaluation::{Evaluation, Level};
use crate::numeric::error::Result;
use crate::numeric::linalg::{product, symmetric_eigen};
use crate::numeric::parallel::Context;

/// The rough Hessian is given up after this many steps.
const ROUGH_STEPS: usize = 12;
/// A climb that comes this near to a peak ends on it.
const SAME_PEAK: f64 = 0.2;

pub struct Likelihood<'a> {
    factors: ndarray::ArrayView2<'a, f64>,
    density: Conditional<'a>,
    prior: Prior<'a>,
}

/// The likelihood with a cheaper Hessian, which finds the same peaks in a few more steps.
pub struct Rough<'r, 'a> {
    pub likelihood: &'r Likelihood<'a>,
    /// The peaks that need not be climbed again.
    pub known: &'r [Maximum<Chart>],
}

impl<'a> Likelihood<'a> {
    pub fn new(sample: Sample<'a>, bandwidths: &[f64], context: Context) -> Result<Self> {
        let density = Conditional::new(&sample.response, bandwidths, true, sample.groups, context)?;
        Ok(Self { factors: sample.factors, density, prior: sample.prior })
    }

    /// Climbs by cheap steps, and by exact ones if those do not settle.
    pub fn solve(&self, start: Chart, limits: Limits, context: Context) -> Result<Maximum<Chart>> {
        // Rough steps shrink by a ratio, not a power, so the last one has to be smaller.
        let first =
            Limits { tolerance: limits.tolerance / 4.0, steps: limits.steps.min(ROUGH_STEPS) };
        let near = maximize(&Rough { likelihood: self, known: &[] }, start, first, context)?;
        if near.converged || near.steps == limits.steps {
            return Ok(near);
        }
        let rest = Limits { steps: limits.steps - near.steps, ..limits };
        let top = maximize(self, near.point, rest, context)?;
        Ok(Maximum { steps: near.steps + top.steps, ..top })
    }

    /// The gain in log likelihood over no dependence, plus the log prior.
    pub fn value(&self, directions: &ArrayRef2<f64>, context: Context) -> Result<f64> {
        let value = self.density.value(&product(&directions.t(), &self.factors), context)?;
        Ok(value + self.prior.log_density(directions))
    }

    pub fn scores(&self, indices: &ArrayRef2<f64>, context: Context) -> Result<Array2<f64>> {
        self.density.scores(indices, context)
    }

    /// The basis of the same subspace whose first index carries the most information.
    pub fn ordered(&self, directions: Array2<f64>, context: Context) -> Result<Array2<f64>> {
        if directions.ncols() == 1 {
            return Ok(directions);
        }
        let scores = self.scores(&product(&directions.t(), &self.factors), context)?;
        Ok(product(&directions, &symmetric_eigen(&product(&scores, &scores.t()))?.1))
    }

    pub fn influence(&self, chart: &Chart, context: Context) -> Result<Influence> {
        let (expansion, at, across) = self.evaluate(chart, Level::Influence, context)?;
        let inverse = inverse_rows(&expansion)?;
        let parts = product(&inverse, &at.parts);
        Ok(Influence::new(chart, &parts, inverse).without_leverage(&across, &at.curvatures))
    }

    fn evaluate(
        &self,
        chart: &Chart,
        level: Level,
        context: Context,
    ) -> Result<(Expansion, Evaluation, Array2<f64>)> {
        let (indices, across) = (chart.indices(&self.factors), chart.across(&self.factors));
        let at = self.density.evaluate(&indices, &across, level, context)?;
        let mut expansion = Expansion {
            value: at.value,
            gradient: chart::gradient(&at.scores, &across),
            curvature: -&at.hessian.t(),
            angles: chart.parameters(),
            indices: indices.nrows(),
        };
        let score_moments = product(&at.scores, &indices.t());
        chart::add_curvature(&mut expansion, &((&score_moments + &score_moments.t()) / 2.0));
        self.prior.add_to(&mut expansion, chart);
        Ok((expansion, at, across))
    }
}

impl Objective for Likelihood<'_> {
    type Point = Chart;

    fn expand(&self, chart: &Chart, context: Context) -> Result<Expansion> {
        Ok(self.evaluate(chart, Level::Hessian, context)?.0)
    }

    fn moved(&self, chart: &Chart, step: &ArrayRef1<f64>) -> Result<Chart> {
        chart.moved(step)
    }
}

impl Objective for Rough<'_, '_> {
    type Point = Chart;

    fn expand(&self, chart: &Chart, context: Context) -> Result<Expansion> {
        Ok(self.likelihood.evaluate(chart, Level::RoughHessian, context)?.0)
    }

    fn moved(&self, chart: &Chart, step: &ArrayRef1<f64>) -> Result<Chart> {
        chart.moved(step)
    }

    fn is_explored(&self, chart: &Chart) -> bool {
        let near = |top: &Maximum<Chart>| chart::distance(&top.point.directions, &chart.directions);
        self.known.iter().any(|top| top.converged && near(top) < SAME_PEAK)
    }
}

/// The bandwidths with the highest likelihood.
pub fn best_bandwidths(
    sample: Sample,
    directions: &ArrayRef2<f64>,
    grid: &BandwidthGrid,
    context: Context,
) -> Result<Best> {
    let indices = product(&directions.t(), &sample.factors);
    let value = |bandwidths: &[f64]| {
        Conditional::new(&sample.response, bandwidths, true, sample.groups, context)?
            .value(&indices, context)
    };
    grid.search(value, context)
}
