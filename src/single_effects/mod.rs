//! The sum of single effects (Wang, Sarkar, Carbonetto and Stephens 2020, JRSS B 82: 1273).
//!
//! y = X Σₗ bₗ + e, where each bₗ has at most one entry that is not zero. Each effect is refitted in
//! turn to what the others leave. Those sweeps run on the Gram matrix of a working set. One pass
//! over X then weighs every variable for every effect, and the likely ones join the set.
//!
//! Inside, the adjusted response and every adjusted variable have length one.

mod posterior;
mod source;
mod space;
mod sweeps;
mod working;

use ndarray::{Array1, Array2, ArrayRef1, ArrayRef2, ArrayView1, Axis};

use self::posterior::{Posterior, Prior};
pub use self::source::Source;
pub use self::space::{Fold, Space};
use self::sweeps::Effects;
use self::working::WorkingSet;
use crate::numeric::error::{Error, Result};
use crate::numeric::parallel::Context;

pub struct Problem<'a> {
    pub source: &'a dyn Source,
    pub space: &'a dyn Space,
    /// The dimension of the space.
    pub degrees_of_freedom: usize,
    /// Adjusted already.
    pub response: &'a ArrayRef1<f64>,
    /// Each variable's adjusted length, or 0 to leave it out. The coefficients need only a rough one.
    pub lengths: &'a ArrayRef1<f64>,
    /// Each variable's relative chance of having an effect.
    pub prior: &'a ArrayRef1<f64>,
}

pub struct Settings {
    pub max_effects: usize,
    /// The share of the variance that an effect may explain, and its prior chance. The chance
    /// that is left over is that of no effect.
    pub sizes: Vec<(f64, f64)>,
    /// An effect is kept while the logarithm of its Bayes factor is above this.
    pub least_evidence: f64,
    /// None is added while one is under this. A weak effect explains too little to lower the next
    /// one's evidence, so they would pile up in the same place.
    pub weak_evidence: f64,
    /// A round adds at most `batch` variables, if one outside has a probability above `entry`.
    pub rounds: usize,
    pub batch: usize,
    pub entry: f64,
    /// A round ends after `sweeps`, or once the evidence's lower bound gains under `tolerance`.
    pub sweeps: usize,
    pub tolerance: f64,
    /// Whether to weigh all the variables for each effect. Without it they are weighed only for
    /// what the effects leave, and a fit has only its coefficients.
    pub locate: bool,
}

pub struct Fit {
    /// The posterior mean of each variable's slope.
    pub coefficients: Array1<f64>,
    /// For each effect: its log Bayes factor, and the posterior chance that it exists.
    pub evidence: Array1<f64>,
    pub chances: Array1<f64>,
    /// One row an effect: where it lies if it exists, and each variable's log Bayes factor.
    pub probabilities: Array2<f64>,
    pub log_bayes_factors: Array2<f64>,
}

pub fn fit(problem: &Problem, settings: &Settings, context: Context) -> Result<Fit> {
    problem.check()?;
    let mut set = WorkingSet::new(problem);
    let mut effects = Effects::new(problem.degrees_of_freedom);
    if set.is_barren() {
        return Ok(collect(&set, &effects, &[], None));
    }
    let marginal = set.correlate_all(&set.response().insert_axis(Axis(0)), context)?;
    let mut round = 0;
    loop {
        if round == settings.rounds && !settings.locate {
            return Ok(collect(&set, &effects, &[], None));
        }
        let left = correlations_left(&set, &effects, &marginal, settings.locate, context)?;
        let prior = Prior::new(&settings.sizes, effects.noise());
        let weigh = |row: ArrayView1<f64>| prior.update(&row, set.prior(), 0.0);
        let mut found: Vec<_> = left.rows().into_iter().map(weigh).collect();
        let spare = found.last().expect("the last row is for one more effect");
        let outside = spare.mean_bayes_factor(set.prior(), |j| !set.contains(j)).min(1.0);
        // Early on nothing is known of the noise, so even a weak first effect gets its turn.
        let is_wanted = round == 0 || spare.evidence > settings.least_evidence;
        if settings.locate && !(is_wanted && effects.has_room(settings)) {
            found.pop();
        }
        let entrants = entrants(&found, &set, settings);
        if entrants.is_empty() || round == settings.rounds {
            found.truncate(if settings.locate { effects.count() } else { 0 });
            return Ok(collect(&set, &effects, &found, Some((&prior, &left))));
        }
        set.extend(&entrants, context)?;
        effects.converge(&set, outside, settings, context)?;
        round += 1;
    }
}

impl Problem<'_> {
    fn check(&self) -> Result<()> {
        let fits = [self.lengths.len(), self.prior.len()] == [self.source.dim().1; 2];
        let is_size = |x: &f64| x.is_finite() && *x >= 0.0;
        let cause = if !fits {
            "parts whose shapes do not match"
        } else if !self.response.iter().all(|y| y.is_finite()) {
            "a response that is not finite"
        } else if !self.prior.iter().chain(self.lengths).all(is_size) {
            "a prior or a length that is negative or not finite"
        } else {
            return Ok(());
        };
        Err(Error::Input(format!("the sum of single effects was given {cause}")))
    }
}

/// Every variable's product with what the others leave of `each` effect; last, with what all leave.
fn correlations_left(
    set: &WorkingSet,
    effects: &Effects,
    marginal: &ArrayRef2<f64>,
    each: bool,
    context: Context,
) -> Result<Array2<f64>> {
    let mut means = effects.means(set.len());
    if !each && means.nrows() > 1 {
        means = means.sum_axis(Axis(0)).insert_axis(Axis(0));
    }
    let mut left = set.correlate_all(&set.combine(&means), context)?;
    let residual = &marginal.row(0) - &left.sum_axis(Axis(0));
    if !each {
        return Ok(residual.insert_axis(Axis(0)));
    }
    left += &residual;
    left.push_row(residual.view()).expect("one length");
    // Members' products are known exactly, and near-copies of a strong variable need that.
    for (mut row, exact) in left.rows_mut().into_iter().zip(effects.left(set)) {
        set.members().iter().zip(exact).for_each(|(&j, value)| row[j] = value);
    }
    Ok(left)
}

/// The likeliest variables outside the set, or none if none is likely enough to matter.
fn entrants(found: &[Posterior], set: &WorkingSet, settings: &Settings) -> Vec<usize> {
    let outside = (0..set.prior().len()).filter(|&j| !set.contains(j) && set.prior()[j] > 0.0);
    let score = |j: usize| found.iter().fold(0.0, |best: f64, one| best.max(one.probabilities[j]));
    let mut scored: Vec<_> = outside.map(|j| (score(j), j)).collect();
    if set.len() > 0 {
        if scored.iter().all(|&(score, _)| score <= settings.entry) {
            return Vec::new();
        }
        // A margin saves the round in which the next likeliest would join.
        scored.retain(|&(score, _)| score > 0.1 * settings.entry);
    } else if scored.len() > settings.batch {
        let least = scored.iter().fold(0.0, |best: f64, one| best.max(one.0)).min(settings.entry);
        scored.retain(|&(score, _)| score >= 1e-3 * least);
    }
    if scored.len() > settings.batch {
        scored
            .select_nth_unstable_by(settings.batch, |a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
        scored.truncate(settings.batch);
    }
    let mut chosen: Vec<_> = scored.into_iter().map(|(_, j)| j).collect();
    chosen.sort_unstable();
    chosen
}

fn collect(
    set: &WorkingSet,
    effects: &Effects,
    found: &[Posterior],
    weighed: Option<(&Prior, &Array2<f64>)>,
) -> Fit {
    let shape = (found.len(), set.prior().len());
    let (mut probabilities, mut log_bayes_factors) = (Array2::zeros(shape), Array2::zeros(shape));
    if let Some((prior, left)) = weighed {
        for (l, one) in found.iter().enumerate() {
            probabilities.row_mut(l).assign(&one.probabilities);
            log_bayes_factors.row_mut(l).assign(&prior.log_bayes_factors(&left.row(l)));
        }
    }
    Fit {
        coefficients: set.slopes(&effects.means(set.len()).sum_axis(Axis(0))),
        evidence: found.iter().map(|one| one.evidence).collect(),
        chances: found.iter().map(|one| one.chance).collect(),
        probabilities,
        log_bayes_factors,
    }
}
