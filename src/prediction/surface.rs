//! A smooth function of a few coordinates, plus a line in some others, by penalised regression.
//!
//! The function is a sum of Matérn kernels (ν = 5/2) at some knots. Marginal likelihood chooses
//! the penalty.

use ndarray::{Array1, Array2, ArrayRef1, ArrayRef2, ArrayView2, Axis, azip, concatenate, s};

use super::folds::Folds;
use crate::numeric::error::{Error, Result};
use crate::numeric::linalg::{Cholesky, add_product, product, symmetric_eigen};
use crate::numeric::parallel::Context;
use crate::numeric::simd::exp_each;

const SAMPLES_PER_TASK: usize = 2048;
/// So many tasks' features are held at a time, so that memory does not grow with the samples.
const BLOCKS_AT_ONCE: usize = 16;
/// In the logistic family the free terms still need a prior, in case they separate the classes.
const LOGISTIC_PRECISION: f64 = 0.04;

#[derive(Clone, Copy, PartialEq)]
pub enum Family {
    /// The mean of y.
    Normal,
    /// The log odds that y is 1.
    Logistic,
    /// The log of the mean of a positive y, whose spread grows with its mean.
    Gamma,
}

impl Family {
    fn link(self, mean: f64) -> f64 {
        match self {
            Self::Normal => mean,
            Self::Logistic => (mean / (1.0 - mean)).ln(),
            Self::Gamma => mean.max(1e-300).ln(),
        }
    }

    /// The square root of a sample's weight, and its working residual, in Fisher scoring.
    fn working(self, y: f64, fitted: f64) -> (f64, f64) {
        match self {
            Self::Normal => (1.0, y - fitted),
            Self::Logistic => {
                let chance = (1.0 + (-fitted).exp()).recip();
                let weight = (chance * (1.0 - chance)).max(1e-6);
                (weight.sqrt(), (y - chance) / weight)
            }
            // Bounded, so that one huge value cannot throw the step.
            Self::Gamma => (1.0, (y * (-fitted).exp()).min(6.0) - 1.0),
        }
    }

    /// The steps that also choose the penalty, and all the steps.
    fn steps(self) -> (usize, usize) {
        match self {
            Self::Normal => (1, 1),
            Self::Logistic => (3, 7),
            Self::Gamma => (4, 5),
        }
    }
}

/// Where a surface is read. Samples are rows.
#[derive(Clone, Copy, PartialEq)]
pub struct Inputs<'a> {
    /// In units of the kernel's length.
    pub points: ArrayView2<'a, f64>,
    /// The terms of the line.
    pub terms: ArrayView2<'a, f64>,
}

pub struct Problem<'a> {
    pub inputs: Inputs<'a>,
    /// The inputs as they would be with each sample held out.
    pub held_out: Inputs<'a>,
    pub knots: &'a ArrayRef2<f64>,
    /// So many of the first terms have no penalty.
    pub free: usize,
    pub response: &'a ArrayRef1<f64>,
    pub family: Family,
}

pub struct Fitted {
    /// The intercept, then those of the terms, then those of the kernels.
    pub coefficients: Array1<f64>,
    pub held_out: Array1<f64>,
}

/// The kernel between each point (rows) and each knot.
fn kernels(points: &ArrayRef2<f64>, knots: &ArrayRef2<f64>) -> Array2<f64> {
    let lengths = |a: &ArrayRef2<f64>| a.pow2().sum_axis(Axis(1));
    let mut squares = &lengths(points).insert_axis(Axis(1)) + &lengths(knots);
    add_product(&mut squares, -2.0, points, &knots.t());
    let distances = squares.mapv_into(|x| (5.0 * x.max(0.0)).sqrt());
    let mut out = exp_each(distances.iter().map(|r| -r).collect());
    out.iter_mut().zip(&distances).for_each(|(out, r)| *out *= 1.0 + r + r * r / 3.0);
    Array2::from_shape_vec(distances.dim(), out).expect("one value for each pair")
}

pub fn evaluate(
    inputs: Inputs,
    knots: &ArrayRef2<f64>,
    coefficients: &ArrayRef1<f64>,
    context: Context,
) -> Result<Array1<f64>> {
    let (line, weights) = coefficients.view().split_at(Axis(0), 1 + inputs.terms.ncols());
    let shape = (1, inputs.points.nrows());
    let values = context.fill_columns(shape, SAMPLES_PER_TASK, |rows, mut out| {
        let smooth = kernels(&inputs.points.slice(s![rows.clone(), ..]), knots).dot(&weights);
        out.assign(
            &(smooth + inputs.terms.slice(s![rows, ..]).dot(&line.slice(s![1..])) + line[0]),
        );
    })?;
    Ok(values.remove_axis(Axis(0)))
}

/// The weighted cross-products of the features and, in the last place, the working response.
struct Moments(Array2<f64>);

impl Moments {
    fn solve(&self, penalties: &Array1<f64>) -> Result<Array1<f64>> {
        let mut system = self.0.slice(s![..-1, ..-1]).to_owned();
        // A term that the held-out fold alone has would leave no solution.
        let floor = 1e-12 * system.diag().sum();
        system.diag_mut().zip_mut_with(penalties, |x, penalty| *x += penalty.max(floor));
        Ok(factorize(&system)?.solve_vector(&self.0.slice(s![-1, ..-1])))
    }

    /// The penalty with the highest marginal likelihood, for all features after the first `free`.
    fn best_penalty(&self, free: usize, samples: usize, family: Family) -> Result<f64> {
        let mut first = self.0.slice(s![..free, ..free]).to_owned();
        let floor = 1e-12 * first.diag().sum();
        first.diag_mut().mapv_inplace(|x| x + floor);
        let across = self.0.slice(s![..free, free..]);
        let rest = &self.0.slice(s![free.., free..])
            - product(&across.t(), &factorize(&first)?.solve(&across));
        let (values, vectors) = symmetric_eigen(&rest.slice(s![..-1, ..-1]))?;
        let last = rest.row(values.len());
        let (along, total) = (last.slice(s![..-1]).dot(&vectors), last[values.len()]);
        let deviance = |penalty: f64| {
            let (mut left, mut volume, mut logs) = (total, 1.0f64, 0.0);
            azip!((&value in &values, &along in &along) {
                left -= along * along / (value.max(0.0) + penalty);
                volume *= 1.0 + value.max(0.0) / penalty;
                if volume > 1e200 {
                    logs += std::mem::replace(&mut volume, 1.0).ln();
                }
            });
            let volume = logs + volume.ln();
            let freedom = samples.saturating_sub(free) as f64;
            let known_scale = family == Family::Logistic;
            volume + if known_scale { left } else { freedom * left.max(1e-14 * total).ln() }
        };
        // The intercept's square is the sum of the weights, and every feature is of about unit size.
        let penalties = (0..44).map(|k| self.0[[0, 0]] * 10f64.powf(3.0 - f64::from(k) / 3.0));
        let best = penalties.map(|x| (deviance(x), x)).min_by(|a, b| a.0.total_cmp(&b.0));
        Ok(best.expect("there are penalties to try").1)
    }
}

fn factorize(system: &ArrayRef2<f64>) -> Result<Cholesky> {
    Cholesky::new(system).ok_or_else(|| Error::Numerical("a link could not be solved".into()))
}

impl Problem<'_> {
    /// Each fold is left out by one step of scoring, which is exact in the normal family.
    pub fn fit(&self, folds: &Folds, context: Context) -> Result<Fitted> {
        let whitening = whitening(self.knots)?;
        let (line, free) = (1 + self.inputs.terms.ncols(), 1 + self.free);
        let size = line + whitening.ncols();
        let features = |inputs: Inputs, rows: &[usize]| {
            let smooth = kernels(&inputs.points.select(Axis(0), rows), self.knots);
            // The last column is for the working response.
            let mut all = Array2::zeros((rows.len(), size + 1));
            all.column_mut(0).fill(1.0);
            all.slice_mut(s![.., 1..line]).assign(&inputs.terms.select(Axis(0), rows));
            add_product(&mut all.slice_mut(s![.., line..size]), 1.0, &smooth, &whitening);
            all
        };
        let blocks: Vec<(usize, &[usize])> = (0..folds.count())
            .flat_map(|k| folds.members[k].chunks(SAMPLES_PER_TASK).map(move |rows| (k, rows)))
            .collect();
        let first = &blocks[..blocks.len().min(BLOCKS_AT_ONCE)];
        let kept = context.map(first.len(), |k| features(self.inputs, first[k].1))?;
        let seen =
            |k: usize| kept.get(k).cloned().unwrap_or_else(|| features(self.inputs, blocks[k].1));
        let (mut solution, mut penalties) = (Array1::zeros(size), Array1::zeros(size));
        solution[0] = self.family.link(self.response.mean().expect("at least one sample"));
        if self.family == Family::Logistic {
            penalties.slice_mut(s![1..free]).fill(LOGISTIC_PRECISION);
        }
        let (choosing, steps) = self.family.steps();
        let (mut parts, mut whole) = (Vec::new(), Moments(Array2::zeros((0, 0))));
        for step in 0..steps {
            parts = vec![Array2::zeros((size + 1, size + 1)); folds.count()];
            for (round, own) in blocks.chunks(BLOCKS_AT_ONCE).enumerate() {
                let moments = context.map(own.len(), |k| {
                    self.moments(seen(round * BLOCKS_AT_ONCE + k), own[k].1, &solution)
                })?;
                own.iter().zip(moments).for_each(|(block, part)| parts[block.0] += &part);
            }
            whole = Moments(parts[1..].iter().fold(parts[0].clone(), |sum, part| sum + part));
            if step < choosing {
                let best = whole.best_penalty(free, self.response.len(), self.family)?;
                penalties.slice_mut(s![free..]).fill(best);
            }
            solution = whole.solve(&penalties)?;
        }
        let without = parts.iter().map(|part| Moments(&whole.0 - part).solve(&penalties));
        let without = without.collect::<Result<Vec<_>>>()?;
        let moved = self.held_out != self.inputs;
        let predict = |k: usize| {
            let all = if moved { features(self.held_out, blocks[k].1) } else { seen(k) };
            all.slice(s![.., ..size]).dot(&without[blocks[k].0])
        };
        let mut held_out = Array1::zeros(self.response.len());
        for ((_, rows), values) in blocks.iter().zip(context.map(blocks.len(), predict)?) {
            rows.iter().zip(values).for_each(|(&i, value)| held_out[i] = value);
        }
        let (line, smooth) = solution.view().split_at(Axis(0), line);
        Ok(Fitted { coefficients: concatenate![Axis(0), line, whitening.dot(&smooth)], held_out })
    }

    fn moments(&self, mut all: Array2<f64>, rows: &[usize], at: &Array1<f64>) -> Array2<f64> {
        for (mut row, &i) in all.outer_iter_mut().zip(rows) {
            let fitted = row.slice(s![..-1]).dot(at);
            let (root, residual) = self.family.working(self.response[i], fitted);
            row[at.len()] = fitted + residual;
            row *= root;
        }
        product(&all.t(), &all)
    }
}

/// Takes kernels to features whose coefficients are independent under the prior.
fn whitening(knots: &ArrayRef2<f64>) -> Result<Array2<f64>> {
    // The ridge lets knots lie close together.
    let prior = kernels(knots, knots) + 1e-10 * Array2::<f64>::eye(knots.nrows());
    let factor = Cholesky::new(&prior);
    let factor = factor.ok_or_else(|| Error::Internal("a kernel is not positive".into()))?;
    Ok(factor.whitening().reversed_axes())
}
