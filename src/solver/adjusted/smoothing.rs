//! Fits m and g at fixed indices by Fisher scoring, and chooses how smooth they are.
//!
//! Each penalty's strength follows the Fellner–Schall update towards the best marginal likelihood.

use ndarray::{Array1, Array2, ArrayRef2, ArrayView1, ArrayViewMut2, Axis, s};

use super::block::{Block, Blocks};
use super::errors::{Errors, FREEDOM, Residuals};
use super::spline::SplineBasis;
use super::sums;
use crate::numeric::error::{Error, Result};
use crate::numeric::linalg::{Cholesky, product};
use crate::numeric::parallel::Context;

/// The upper quartile of the Student errors.
const QUARTILE: f64 = 0.74;
/// The spread cannot go far below this share of y's, so that noiseless data have a maximum.
const LEAST_SPREAD: f64 = 1e-6;

/// The prior on one curve: its precision is a weighted sum of fixed diagonal shapes.
struct Prior {
    shapes: Array2<f64>,
    strengths: Array1<f64>,
    /// Above one, a mode needs more evidence before it enters.
    parsimony: f64,
    freedom: f64,
    /// R, where R'R is the covariance of the coefficients given the data.
    root: Array2<f64>,
}

impl Prior {
    fn new(basis: &SplineBasis, may_vanish: bool, strength: f64, parsimony: f64) -> Self {
        let d = basis.indices();
        let mut shapes: Vec<Array1<f64>> = Vec::new();
        let mut add = |shape: &dyn Fn(&[usize; 2]) -> f64| {
            shapes.push(basis.modes.orders.iter().map(shape).collect())
        };
        // A mean is seldom as rough as a log spread, which has a cusp wherever the noise vanishes.
        let power = if may_vanish { 1.0 } else { 1.5 };
        for a in 0..d {
            add(&|order| basis.modes.roughness[order[a]].powf(power));
            if may_vanish {
                add(&|order| f64::from(order[a] > 0));
            }
        }
        if d == 2 {
            add(&|order| f64::from(order[0] > 0 && order[1] > 0));
        }
        let shapes =
            Array2::from_shape_fn((shapes.len(), basis.modes.orders.len()), |(k, i)| shapes[k][i]);
        let strengths =
            Array1::from_elem(shapes.nrows(), strength / basis.modes.vectors.nrows() as f64);
        Self { shapes, strengths, parsimony, freedom: 0.0, root: Array2::zeros((0, 0)) }
    }

    fn precision(&self) -> Array1<f64> {
        self.strengths.dot(&self.shapes) + 1e-9
    }

    /// Solves the penalised normal equations, and updates the strengths from the solution.
    fn solve(&mut self, gram: &Array2<f64>, right: &Array1<f64>) -> Result<Array1<f64>> {
        let ceiling = 1e3 * gram.diag().sum();
        let mut solution = Array1::zeros(0);
        for last in [false, false, true] {
            let precision = self.precision();
            // The small ridge covers modes that no sample touches.
            let system = Cholesky::shifted(&gram.t(), &(&precision + 1e-17 * ceiling))
                .ok_or_else(|| Error::Numerical("the link's spline could not be solved".into()))?;
            solution = system.solve_vector(right);
            if last {
                break;
            }
            self.root = system.whitening();
            let used = (1.0
                - self.root.map_axis(Axis(0), |column| column.dot(&column)) * &precision)
                .mapv(|x| x.max(1e-12));
            self.freedom = used.sum();
            let explained = self.shapes.dot(&(used / precision)) * &self.strengths;
            let size = self.shapes.dot(&solution.pow2()) + f64::MIN_POSITIVE;
            self.strengths = (explained / size * self.parsimony).mapv(|x| x.max(1e-8).min(ceiling));
        }
        Ok(solution)
    }
}

pub struct Smoother<'a> {
    basis: &'a SplineBasis,
    response: ArrayView1<'a, f64>,
    pub coefficients: Array2<f64>,
    /// The variance of m at each sample. Added to the squared residuals, it stops the spread from
    /// collapsing round a lone sample that m passes through.
    pub mean_variances: Array1<f64>,
    /// The rows of `Residuals`, after the last refit.
    pub residuals: Array2<f64>,
    priors: [Prior; 2],
    /// The log likelihood after the last refit.
    value: f64,
}

impl<'a> Smoother<'a> {
    pub fn new(basis: &'a SplineBasis, response: ArrayView1<'a, f64>) -> Self {
        // Chance wiggles make a weak index look surer than it is. A surface has the opposite
        // trouble: its detail is spread thinly over many modes.
        let [mean, spread] = if basis.indices() == 1 { [2.0, 2.5] } else { [1.0, 1.5] };
        let priors = [Prior::new(basis, false, 0.5, mean), Prior::new(basis, true, 5.0, spread)];
        let coefficients = Array2::zeros((2, basis.modes.orders.len()));
        Self {
            basis,
            response,
            coefficients,
            mean_variances: Array1::zeros(0),
            residuals: Array2::zeros((0, 0)),
            priors,
            value: f64::NEG_INFINITY,
        }
    }

    pub fn penalties(&self) -> Array2<f64> {
        ndarray::stack![Axis(0), self.priors[0].precision(), self.priors[1].precision()]
    }

    pub fn freedom(&self) -> f64 {
        self.priors[0].freedom + self.priors[1].freedom
    }

    /// Takes `steps` steps, and returns the gain in log likelihood since the last call.
    pub fn refit(
        &mut self,
        indices: &ArrayRef2<f64>,
        steps: usize,
        context: Context,
    ) -> Result<f64> {
        let blocks = self.basis.blocks(indices, context)?;
        let information = 2.0 * FREEDOM / (FREEDOM + 3.0);
        let even = |block: &Block| [sums::gram(block, &vec![information; block.samples.len()])];
        let spread_gram = self.basis.reduce(&blocks.total(even, context)?[0]);
        for step in 0..steps {
            self.step_mean(&blocks, context)?;
            if step + 1 < steps {
                self.rescale(&blocks, context)?;
            }
            self.step_spread(&blocks, &spread_gram, context)?;
        }
        self.residuals = Residuals::of_all(&blocks, &self.splines(), &self.response, context)?;
        let rho = Errors::Student.log_density(&self.residuals.row(0), context)?;
        let value = rho.row(0).sum() - self.residuals.row(1).sum();
        Ok(value - std::mem::replace(&mut self.value, value))
    }

    fn splines(&self) -> Array2<f64> {
        self.basis.expand(&self.coefficients)
    }

    fn step_mean(&mut self, blocks: &Blocks, context: Context) -> Result<()> {
        let splines = self.splines();
        let system = |block: &Block| {
            let Residuals { errors, per_spread, .. } =
                Residuals::new(block, &splines, &self.response);
            let weights = errors.mapv(weight) * per_spread.pow2();
            let right = &weights * &self.response.slice(s![block.samples.clone()]);
            [sums::gram(block, &weights.to_vec()), sums::project(block, &right.to_vec())]
        };
        let [gram, right] = blocks.total(system, context)?;
        let (gram, right) = (self.basis.reduce(&gram), self.basis.in_modes(&right));
        self.coefficients.row_mut(0).assign(&self.priors[0].solve(&gram, &right)?);
        let covariance = self.basis.band(&product(&self.priors[0].root.t(), &self.priors[0].root));
        let mean_variances = |block: &Block, mut out: ArrayViewMut2<f64>| {
            let variances = Array1::from(sums::quadratic(block, &covariance));
            out.assign(&variances.mapv_into(|x| x.max(0.0) + LEAST_SPREAD.powi(2)));
        };
        self.mean_variances = blocks.fill(1, mean_variances, context)?.remove_axis(Axis(0));
        Ok(())
    }

    fn step_spread(&mut self, blocks: &Blocks, gram: &Array2<f64>, context: Context) -> Result<()> {
        let splines = self.splines();
        let right = |block: &Block| {
            let Residuals { errors, per_spread, .. } =
                Residuals::new(block, &splines, &self.response);
            let floor = per_spread.pow2() * self.mean_variances.slice(s![block.samples.clone()]);
            let scores = errors.mapv(|e| weight(e) * e * e - 1.0) + floor.mapv(|x| x.min(2.0));
            [sums::project(block, &scores.to_vec())]
        };
        let right = self.basis.in_modes(&blocks.total(right, context)?[0]);
        let right = right + gram.dot(&self.coefficients.row(1));
        self.coefficients.row_mut(1).assign(&self.priors[1].solve(gram, &right)?);
        Ok(())
    }

    /// Scoring moves g by under one a step, so a large change in its level is made at once.
    fn rescale(&mut self, blocks: &Blocks, context: Context) -> Result<()> {
        let residuals = Residuals::of_all(blocks, &self.splines(), &self.response, context)?;
        let mut sizes = residuals.row(0).abs().to_vec();
        let median = *sizes.select_nth_unstable_by(residuals.ncols() / 2, f64::total_cmp).1;
        let level = residuals.row(1).mean().expect("at least one sample");
        let shift = (median / QUARTILE).ln().max(LEAST_SPREAD.ln() - level);
        self.coefficients[[1, 0]] +=
            (shift - shift.clamp(-0.3, 0.3)) / self.basis.modes.vectors[[0, 0]];
        Ok(())
    }
}

/// The weight of an error in Student's likelihood.
fn weight(error: f64) -> f64 {
    (FREEDOM + 1.0) / (FREEDOM + error * error)
}
