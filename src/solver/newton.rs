//! Newton's method in a trust region, damped where the Hessian is not negative definite.

use ndarray::{Array1, Array2, ArrayRef1, s};

use crate::numeric::error::Result;
use crate::numeric::linalg::Cholesky;
use crate::numeric::parallel::Context;

/// The longest step in the directions, in radians.
const RADIUS: f64 = 0.5;
/// Below this damping, each step first tries none.
const LIGHT_DAMPING: f64 = 0.03;
/// Damping this small only covers directions in which the objective is flat.
const LEAST_DAMPING: f64 = 1e-5;
const SHORTENINGS: [f64; 3] = [0.35, 0.1, 0.02];
const MOST_DAMPING: f64 = 1e8;

pub struct Expansion {
    pub value: f64,
    pub gradient: Array1<f64>,
    /// The negative Hessian, of which only the lower triangle is read.
    pub curvature: Array2<f64>,
    /// How many of the leading parameters turn the directions.
    pub angles: usize,
    /// How many indices share those; one may be far better determined than another.
    pub indices: usize,
}

impl Expansion {
    fn angle(&self, step: &Array1<f64>) -> f64 {
        step.slice(s![..self.angles]).pow2().sum().sqrt()
    }

    /// The curvature with `damping` times each parameter's own scale added.
    pub fn damped(&self, damping: f64) -> Option<Cholesky> {
        let mut scales = self.curvature.diag().abs();
        let size = (self.angles / self.indices).max(1);
        for own in (0..self.angles).step_by(size).map(|first| s![first..first + size]) {
            let slope = self.gradient.slice(own).pow2().sum().sqrt();
            let common = scales.slice(own).sum() / size as f64 + slope;
            scales.slice_mut(own).fill(common);
        }
        Cholesky::shifted(&self.curvature, &((scales + f64::MIN_POSITIVE.sqrt()) * damping))
    }
}

pub trait Objective: Sync {
    type Point: Clone + Send;

    fn expand(&self, point: &Self::Point, context: Context) -> Result<Expansion>;
    fn moved(&self, point: &Self::Point, step: &ArrayRef1<f64>) -> Result<Self::Point>;

    /// `None` if the value is under `least`, which some can tell before they find the derivatives.
    fn expand_above(
        &self,
        point: &Self::Point,
        least: f64,
        context: Context,
    ) -> Result<Option<Expansion>> {
        Ok(Some(self.expand(point, context)?).filter(|there| there.value >= least))
    }

    /// Whether a climb that reaches `point` can only end at a peak that is known already.
    fn is_explored(&self, _point: &Self::Point) -> bool {
        false
    }
}

#[derive(Clone, Copy)]
pub struct Limits {
    /// Stop when the next step is under this angle, and gains under ten times as many nats.
    pub tolerance: f64,
    pub steps: usize,
}

#[derive(Clone)]
pub struct Maximum<P> {
    pub point: P,
    pub value: f64,
    pub converged: bool,
    pub steps: usize,
}

impl<P> Maximum<P> {
    pub fn map<Q>(self, f: impl FnOnce(P) -> Q) -> Maximum<Q> {
        let Self { point, value, converged, steps } = self;
        Maximum { point: f(point), value, converged, steps }
    }
}

pub fn maximize<O: Objective>(
    objective: &O,
    start: O::Point,
    limits: Limits,
    context: Context,
) -> Result<Maximum<O::Point>> {
    let (mut point, mut steps, mut damping) = (start, 0, LIGHT_DAMPING / 8.0);
    let mut here = objective.expand(&point, context)?;
    while steps < limits.steps && damping < MOST_DAMPING {
        context.check()?;
        let propose = |damping: f64| {
            let step = here.damped(damping)?.solve_vector(&here.gradient);
            (here.angle(&step) <= RADIUS).then_some((step, damping))
        };
        let undamped = if damping < LIGHT_DAMPING { propose(0.0) } else { None };
        let dampings = std::iter::successors(Some(damping), |x| Some(4.0 * x));
        let damped = || dampings.take_while(|&x| x < MOST_DAMPING).find_map(propose);
        let Some((step, used)) = undamped.or_else(damped) else { break };
        steps += 1;
        let gain = 0.5 * step.dot(&here.gradient);
        let trial = objective.moved(&point, &step)?;
        let small = here.angle(&step) < limits.tolerance && gain < 10.0 * limits.tolerance;
        // Without noise the likelihood can rise for ever along the curves, with the directions exact.
        let exact = here.angles > 0 && here.angle(&step) < 1e-6 * limits.tolerance;
        if (small && used <= LEAST_DAMPING) || (exact && used < 1.0) {
            return Ok(Maximum { point: trial, value: here.value + gain, converged: true, steps });
        }
        if objective.is_explored(&trial) {
            break;
        }
        // Shortening the step keeps its direction; damping would all but stop the softest parameters.
        let (mut trial, mut shortenings) = (trial, SHORTENINGS.iter());
        damping = loop {
            // Rounding hides gains below the last term.
            let least = here.value - 1e-12 * here.value.abs();
            if let Some(there) = objective.expand_above(&trial, least, context)? {
                let achieved = there.value - least;
                (point, here) = (trial, there);
                let easing = if achieved > 0.5 * gain { 8.0 } else { 1.0 };
                break (used.max(damping) / easing).max(LEAST_DAMPING);
            }
            match shortenings.next() {
                Some(&share) => trial = objective.moved(&point, &(&step * share))?,
                None => break (4.0 * used).max(0.1),
            }
        };
    }
    Ok(Maximum { point, value: here.value, converged: false, steps })
}

#[cfg(test)]
mod tests {
    use ndarray::array;

    use super::*;

    /// cos x + cos y, whose Hessian is indefinite at the start below.
    struct Waves;

    impl Objective for Waves {
        type Point = Array1<f64>;

        fn expand(&self, x: &Array1<f64>, _: Context) -> Result<Expansion> {
            let curvature = Array2::from_diag(&x.cos());
            Ok(Expansion {
                value: x.cos().sum(),
                gradient: -x.sin(),
                curvature,
                angles: 2,
                indices: 1,
            })
        }

        fn moved(&self, x: &Array1<f64>, step: &ArrayRef1<f64>) -> Result<Array1<f64>> {
            Ok(x + &step.view())
        }
    }

    #[test]
    fn climbs_out_of_an_indefinite_region() {
        let limits = Limits { tolerance: 1e-6, steps: 50 };
        let top = maximize(&Waves, array![2.8, -0.4], limits, Context::SERIAL).unwrap();
        assert!(top.converged && top.point.abs().sum() < 1e-8);
    }

    #[test]
    fn says_when_it_ran_out_of_steps() {
        let limits = Limits { tolerance: 1e-6, steps: 2 };
        assert!(!maximize(&Waves, array![2.8, -0.4], limits, Context::SERIAL).unwrap().converged);
    }
}
