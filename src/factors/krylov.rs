//! Leading eigenvectors of the Gram matrix, by block Lanczos with thick restarts.

use ndarray::{Array2, ArrayView2, aview1, s};

use super::basis::{orthonormalize, remove};
use super::count::{Goal, Verdict};
use super::gram::Gram;
use crate::numeric::eigen::leading_eigen;
use crate::numeric::error::{Error, Result};
use crate::numeric::linalg::{add_product, product};
use crate::numeric::parallel::Context;
use crate::numeric::vectors::{noise, turned};

/// How many eigenvalues to look at first, where there is no telling how many matter.
const FIRST_REACH: usize = 32;

/// What a stage found.
pub struct Found {
    /// The eigenvalues of the vectors, then estimates of some later ones.
    pub values: Vec<f64>,
    pub vectors: Array2<f64>,
    /// Whether another stage must follow.
    pub more: bool,
}

enum Outcome {
    Done(Found),
    Widen,
    TooSlow,
}

/// Meets `goal`, starting from `guess`, p×k weights of the columns of X, with k perhaps 0.
pub fn solve(
    gram: &mut Gram,
    p: usize,
    goal: &Goal,
    guess: ArrayView2<f64>,
    context: Context,
) -> Result<Found> {
    let mut reach = goal.reach().unwrap_or(goal.rank.min(FIRST_REACH));
    let least = gram.best_width().max(reach / 8).max(guess.ncols());
    let mut width = gram.block_width(reach.min(least));
    while gram.size() > 2 * reach + 5 * width {
        // Starting from the columns' side makes every step the same for any order of the rows.
        let mut start = Array2::from_shape_fn((p, width), |(j, k)| noise(j * width + k));
        let guessed = guess.ncols().min(width);
        start.slice_mut(s![.., ..guessed]).assign(&guess.slice(s![.., ..guessed]));
        // Strong factors converge in a few steps for each block that they fill.
        let steps = if guessed > 0 { 2.0 } else { 4.0 + (reach as f64 / width as f64).max(1.0) };
        if gram.expect(steps, width, context)? {
            break;
        }
        let start = gram.start_from(start, context)?;
        match iterate(gram, goal, reach, start, guessed > 0, context)? {
            Outcome::Done(found) => return Ok(found),
            Outcome::Widen => reach = goal.reach().unwrap_or(goal.rank.min(3 * reach)),
            Outcome::TooSlow if gram.fits() => break,
            Outcome::TooSlow => {
                return Err(Error::Numerical("the factors did not converge".into()));
            }
        }
        width = gram.block_width(reach);
    }
    let reach = goal.reach().unwrap_or(goal.rank);
    let (values, vectors) = leading_eigen(gram.matrix(context)?, reach)?;
    let values = values.to_vec();
    let verdict = goal.judge(&values, &vec![0.0; reach], reach, width);
    Ok(found(&values, vectors.slice(s![.., ..verdict.take]).to_owned(), &verdict))
}

fn found(values: &[f64], vectors: Array2<f64>, verdict: &Verdict) -> Found {
    Found {
        values: values[..verdict.known.max(verdict.take)].to_vec(),
        vectors,
        more: verdict.more,
    }
}

fn iterate(
    gram: &mut Gram,
    goal: &Goal,
    reach: usize,
    start: Array2<f64>,
    warm: bool,
    context: Context,
) -> Result<Outcome> {
    let (size, width) = start.dim();
    let room = (2 * reach + 4 * width.max(8)).max((size / 6).min(24 * width)).min(size - width);
    // The rows of `basis` are orthonormal, and `projected` is the Gram matrix in that basis.
    let (mut basis, mut projected) = (Array2::zeros((0, size)), Array2::zeros((room, room)));
    let mut block = orthonormalize(turned(&start), &basis)?.0;
    let mut next_check = if warm { 1 } else { 2 + reach.min(16) / width };
    let mut taken = reach.min(width + 2);
    for step in 1..=(6 * size / width).max(50) {
        basis.append(ndarray::Axis(0), block.view()).expect("rows of one length");
        let (old, used) = (basis.nrows() - width, basis.nrows());
        let mut image = gram.times(&block, context)?;
        let along = remove(&mut image, &basis);
        projected.slice_mut(s![old..used, ..used]).assign(&along);
        let coupling;
        (block, coupling) = orthonormalize(image, &basis)?;
        let full = used + width > room;
        if step < next_check && !full {
            continue;
        }
        let keep = (reach + width / 2).max(room / 3);
        let count = (goal.horizon(taken, reach) + width / 2).max(width + 1);
        let count = if full { keep.max(count) } else { count };
        let (values, rotation) = leading_eigen(&projected.slice(s![..used, ..used]), count)?;
        let residuals = product(&coupling, &rotation.slice(s![old.., ..]));
        let residuals: Vec<_> = residuals.columns().into_iter().map(|r| r.dot(&r).sqrt()).collect();
        let values = values.to_vec();
        let verdict = goal.judge(&values, &residuals, reach, width);
        taken = verdict.take;
        // Adding its residual to a vector is a step of the power method, at no cost. That shrinks the
        // error by the ratio of the eigenvalues left out to the vector's own.
        let left_out =
            values.get(verdict.take).map_or(f64::INFINITY, |x| x + residuals[verdict.take]);
        let error =
            |k: usize| residuals[k] / values[k].abs() * (left_out / values[k]).clamp(1e-4, 1.0);
        let excess = (0..verdict.take).map(error).fold(0.0, f64::max) / goal.tolerance;
        // A block finds no more copies of a repeated eigenvalue than it has vectors.
        let tied = |run: &[f64]| run[0] - run[width - 1] <= 1e-6 * run[0];
        if verdict.too_narrow || (width < reach && values[..verdict.known].windows(width).any(tied))
        {
            return Ok(Outcome::Widen);
        }
        if verdict.settled && excess <= 1.0 {
            let chosen = rotation.slice(s![.., ..verdict.take]);
            let mut vectors = product(&basis.t(), &chosen);
            let correction =
                product(&coupling, &chosen.slice(s![old.., ..])) / aview1(&values[..verdict.take]);
            add_product(&mut vectors, 1.0, &block.t(), &correction);
            return Ok(Outcome::Done(found(&values, vectors, &verdict)));
        }
        let last = verdict.take.max(1) - 1;
        let steps = match values.get(width.max(last + width / 2)) {
            Some(&beyond) if used > last + width => {
                steps_needed(excess, values[last] / beyond.abs())
            }
            _ => 1.0,
        };
        // Early estimates are gloomy: even a flat spectrum seldom takes more vectors than this.
        let most = (100 + 6 * reach + size / 4) as f64 / width as f64 - step as f64;
        let likely = steps.min(most).max(step as f64 / 2.0);
        if gram.expect(likely, width, context)? {
            return Ok(Outcome::TooSlow);
        }
        next_check = step + (steps.ceil() as usize).clamp(1, 2 * step);
        if full {
            basis = product(&rotation.slice(s![.., ..keep]).t(), &basis);
            projected.fill(0.0);
            (0..keep).for_each(|k| projected[(k, k)] = values[k]);
        }
    }
    Ok(Outcome::TooSlow)
}

/// Chebyshev's estimate of the steps that divide a residual by `excess`, for an eigenvalue that is
/// `ratio` times those outside the block.
fn steps_needed(excess: f64, ratio: f64) -> f64 {
    excess.max(1.0).ln() / (2.0 * ratio.max(1.001) - 1.0).acosh()
}
