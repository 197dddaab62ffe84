//! Coordinate ascent on the evidence's lower bound, within the working set.

use ndarray::{Array1, Array2, s};

use super::Settings;
use super::posterior::{Posterior, Prior};
use super::working::WorkingSet;
use crate::numeric::error::Result;
use crate::numeric::parallel::Context;

/// Sums of squares are differences of numbers near one, so less than this is rounding error.
const LEAST_RESIDUAL: f64 = 1e-10;

struct Effect {
    posterior: Posterior,
    /// The members' products with the effect's fitted values.
    image: Array1<f64>,
}

pub struct Effects {
    effects: Vec<Effect>,
    degrees_of_freedom: f64,
    /// The expected sum of squared residuals.
    residual: f64,
}

impl Effects {
    pub fn new(degrees_of_freedom: usize) -> Self {
        Self { effects: Vec::new(), degrees_of_freedom: degrees_of_freedom as f64, residual: 1.0 }
    }

    pub fn count(&self) -> usize {
        self.effects.len()
    }

    pub fn has_room(&self, settings: &Settings) -> bool {
        let is_weak = |one: &Effect| one.posterior.evidence < settings.weak_evidence;
        self.count() < settings.max_effects && !self.effects.iter().any(is_weak)
    }

    pub fn noise(&self) -> f64 {
        self.residual / self.degrees_of_freedom
    }

    /// One row an effect, with zeros for members that joined since.
    pub fn means(&self, members: usize) -> Array2<f64> {
        let mut means = Array2::zeros((self.count(), members));
        for (mut row, effect) in means.rows_mut().into_iter().zip(&self.effects) {
            row.slice_mut(s![..effect.image.len()]).assign(&effect.posterior.means);
        }
        means
    }

    /// The members' products with what all the effects leave.
    fn unexplained(&self, set: &WorkingSet) -> Array1<f64> {
        self.effects.iter().fold(set.correlations().clone(), |left, effect| left - &effect.image)
    }

    /// For each effect, those with what the others leave; and last, with what all leave.
    pub fn left(&self, set: &WorkingSet) -> Vec<Array1<f64>> {
        let left = self.unexplained(set);
        self.effects.iter().map(|effect| &left + &effect.image).chain([left.clone()]).collect()
    }

    /// Refits, drops and adds effects. The variables outside the set are taken to have the Bayes
    /// factor `outside`, and to fit nothing.
    pub fn converge(
        &mut self,
        set: &WorkingSet,
        outside: f64,
        settings: &Settings,
        context: Context,
    ) -> Result<()> {
        let means = self.means(set.len());
        for (effect, means) in self.effects.iter_mut().zip(means.rows()) {
            effect.image = set.gram_times(&means);
        }
        let places: Vec<f64> = set.members().iter().map(|&j| set.prior()[j]).collect();
        let outside = outside * (1.0 - places.iter().sum::<f64>()).max(0.0);
        let mut bound = f64::NEG_INFINITY;
        for _ in 0..settings.sweeps {
            context.check()?;
            let prior = Prior::new(&settings.sizes, self.noise());
            let mut left = self.unexplained(set);
            let refit = |left: &mut Array1<f64>| {
                let posterior = prior.update(left, &places, outside);
                (posterior.evidence > settings.least_evidence).then(|| {
                    let image = set.gram_times(&posterior.means);
                    *left -= &image;
                    Effect { posterior, image }
                })
            };
            for effect in std::mem::take(&mut self.effects) {
                left += &effect.image;
                self.effects.extend(refit(&mut left));
            }
            while self.has_room(settings) {
                let Some(effect) = refit(&mut left) else { break };
                self.effects.push(effect);
            }
            let before = std::mem::replace(&mut bound, self.settle(set, &left));
            if bound - before < settings.tolerance {
                break;
            }
        }
        Ok(())
    }

    /// Estimates the noise, and returns the lower bound, up to a constant.
    fn settle(&mut self, set: &WorkingSet, left: &Array1<f64>) -> f64 {
        let (mut residual, mut divergence) = (1.0, 0.0);
        let both = set.correlations() + left;
        for Effect { posterior, image } in &self.effects {
            residual += posterior.square - posterior.means.dot(image) - posterior.means.dot(&both);
            divergence += posterior.divergence;
        }
        self.residual = f64::max(residual, LEAST_RESIDUAL);
        -0.5 * self.degrees_of_freedom * self.residual.ln() - divergence
    }
}
