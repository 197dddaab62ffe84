//! Ridge regression on all of X, with its penalty chosen by held-out error.
//!
//! One Lanczos process for each fold, and one for all the samples, share every product with X.
//! Each gives the solution for every penalty at once, since a shift leaves its basis as it is.

use ndarray::{Array1, Array2, ArrayRef1, ArrayRef2, Axis, s};

use super::folds::Folds;
use crate::design::Design;
use crate::factors::Gram;
use crate::numeric::error::Result;
use crate::numeric::linalg::product;
use crate::numeric::parallel::Context;
use crate::numeric::vectors::{add_scaled, dot, turned};
use crate::stats::adjustment::Adjustment;

const STEPS_BETWEEN_CHECKS: usize = 6;
const MOST_STEPS: usize = 90;
/// The process stops when the held-out errors move by less than this share of their size.
const SETTLED: f64 = 0.02;
/// The penalties fall by thirds of a decade, from 100 times the trace of XX'.
const PENALTIES: usize = 43;

pub struct Dense {
    /// For the design's columns.
    pub coefficients: Array1<f64>,
    /// Each sample's error when its fold is held out.
    pub errors: Array1<f64>,
}

/// The samples that one process learns from, and the covariates as those samples alone fit them.
struct Training<'a> {
    held_out: &'a [usize],
    /// Rows that are orthonormal on the training samples, extended to the others.
    basis: Array2<f64>,
}

impl<'a> Training<'a> {
    fn new(covariates: &ArrayRef2<f64>, folds: &'a Folds, fold: usize) -> Self {
        let rows = folds.outside(fold);
        let own = Adjustment::on_rows(covariates, &rows);
        let extended = product(&(&covariates.view() - &own.mean - &own.remainder), &own.weights);
        let shape = (1 + extended.ncols(), covariates.nrows());
        let mut basis = Array2::from_elem(shape, (rows.len() as f64).sqrt().recip());
        basis.slice_mut(s![1.., ..]).assign(&extended.t());
        Self { held_out: folds.members.get(fold).map_or(&[], Vec::as_slice), basis }
    }

    /// Leaves the training samples' residuals in `values`, and moves the others' to `errors`.
    fn split(&self, values: &mut [f64], errors: &mut [f64]) {
        for &i in self.held_out {
            errors[i] = std::mem::take(&mut values[i]);
        }
        let rows = || self.basis.as_slice().expect("row-major").chunks(self.basis.ncols());
        let along: Vec<f64> = rows().map(|row| dot(row, values)).collect();
        rows().zip(along).for_each(|(row, along)| add_scaled(values, -along, row));
        for &i in self.held_out {
            errors[i] += std::mem::take(&mut values[i]);
        }
    }
}

#[derive(Default)]
struct Lanczos {
    vectors: Vec<Vec<f64>>,
    diagonal: Vec<f64>,
    /// The length of the start, and then the entries beside the diagonal.
    lengths: Vec<f64>,
}

impl Lanczos {
    /// Turns the start, or the image of the last vector, into the next vector.
    fn extend(&mut self, next: &mut [f64]) {
        if let Some(last) = self.vectors.last() {
            self.diagonal.push(dot(last, next));
        }
        for vector in self.vectors.iter().rev().take(2).chain(&self.vectors) {
            add_scaled(next, -dot(vector, next), vector);
        }
        // The trace is one, so anything shorter is rounding error: the space is used up.
        let length = dot(next, next).sqrt();
        let (length, inverse) = if length > 1e-14 { (length, length.recip()) } else { (0.0, 0.0) };
        next.iter_mut().for_each(|x| *x *= inverse);
        self.lengths.push(length);
        self.vectors.push(next.to_vec());
    }

    /// The solution's coordinates in the basis, with one column for each penalty.
    fn solutions(&self, penalties: &[f64]) -> Array2<f64> {
        let steps = self.diagonal.len();
        let (mut out, mut pivots) = (Array2::zeros((steps, penalties.len())), vec![0.0; steps]);
        for (mut x, penalty) in out.columns_mut().into_iter().zip(penalties) {
            (x[0], pivots[0]) = (self.lengths[0], self.diagonal[0] + penalty);
            for k in 1..steps {
                let ratio = self.lengths[k] / pivots[k - 1];
                pivots[k] = (self.diagonal[k] + penalty - ratio * self.lengths[k]).max(*penalty);
                x[k] = -ratio * x[k - 1];
            }
            for k in (0..steps).rev() {
                let later = if k + 1 < steps { self.lengths[k + 1] * x[k + 1] } else { 0.0 };
                x[k] = (x[k] - later) / pivots[k];
            }
        }
        out
    }
}

/// `y` is of about unit size. `independent` is the number of independent samples, which says how
/// sharp the choice of the penalty can be.
pub fn ridge(
    design: &Design,
    covariates: &ArrayRef2<f64>,
    y: &ArrayRef1<f64>,
    folds: &Folds,
    independent: f64,
    context: Context,
) -> Result<Dense> {
    let n = design.dim().0;
    let deviations = design.deviations();
    let largest = deviations.fold(f64::MIN_POSITIVE, |size, x| size.max(*x));
    let unit = largest * (n as f64 * (deviations / largest).pow2().sum()).sqrt();
    let design = design.rescaled(unit.recip());
    let mut gram = Gram::new(&design);
    let wide = gram.on_rows();
    if wide {
        gram.expect(24.0, folds.count() + 1, context)?;
    }
    let trainings: Vec<_> =
        (0..=folds.count()).map(|fold| Training::new(covariates, folds, fold)).collect();
    // From rows over the samples to vectors on X's smaller side, and the held-out residuals.
    let pull_back = |mut rows: Array2<f64>| -> Result<(Array2<f64>, Vec<f64>)> {
        let mut errors = vec![0.0; n];
        for (training, row) in trainings.iter().zip(each_row(&mut rows)) {
            training.split(row, &mut errors);
        }
        let rows = if wide { rows } else { turned(&design.transposed_times(&rows.t(), context)?) };
        Ok((rows, errors))
    };
    let mut processes: Vec<_> = trainings.iter().map(|_| Lanczos::default()).collect();
    let (mut vectors, start) =
        pull_back(Array2::from_shape_fn((trainings.len(), n), |(_, i)| y[i]))?;
    let penalties: Vec<_> = (0..PENALTIES).map(|k| 10f64.powf(2.0 - k as f64 / 3.0)).collect();
    let (mut images, mut errors) = (Vec::new(), Array1::from(start.clone()));
    let weights = loop {
        processes.iter_mut().zip(each_row(&mut vectors)).for_each(|(each, row)| each.extend(row));
        let steps = images.len();
        if steps > 0 && steps % STEPS_BETWEEN_CHECKS == 0 {
            let path = held_out_path(&processes, folds, &start, &images, &penalties);
            let weights = plausibility(&path, independent);
            let before = std::mem::replace(&mut errors, path.dot(&weights));
            let settled = (before - &errors).pow2().sum() <= SETTLED.powi(2) * errors.dot(&errors);
            if (settled && steps > STEPS_BETWEEN_CHECKS) || steps >= MOST_STEPS {
                break weights;
            }
        }
        let fitted = match wide {
            true => gram.times(&vectors, context)?,
            false => turned(&design.times(&vectors.t(), context)?),
        };
        let (next, held_out) = pull_back(fitted)?;
        vectors = next;
        images.push(held_out);
    };
    let whole = processes.last().expect("one process has all the samples");
    let mut solution = vec![0.0; gram.size()];
    for (&along, vector) in whole.solutions(&penalties).dot(&weights).iter().zip(&whole.vectors) {
        add_scaled(&mut solution, along, vector);
    }
    let solution = Array1::from(solution).insert_axis(Axis(1));
    let solution = if wide { design.transposed_times(&solution, context)? } else { solution };
    Ok(Dense { coefficients: solution.remove_axis(Axis(1)) / unit, errors })
}

fn each_row(rows: &mut Array2<f64>) -> impl Iterator<Item = &mut [f64]> {
    let length = rows.ncols();
    rows.as_slice_mut().expect("row-major").chunks_mut(length)
}

/// Each sample's held-out error, with one column for each penalty.
fn held_out_path(
    processes: &[Lanczos],
    folds: &Folds,
    start: &[f64],
    images: &[Vec<f64>],
    penalties: &[f64],
) -> Array2<f64> {
    let mut path = Array2::zeros((start.len(), penalties.len()));
    for (process, members) in processes.iter().zip(&folds.members) {
        let own =
            Array2::from_shape_fn((members.len(), images.len()), |(i, k)| images[k][members[i]]);
        let fitted = product(&own, &process.solutions(penalties));
        for (&i, fitted) in members.iter().zip(fitted.outer_iter()) {
            path.row_mut(i).zip_mut_with(&fitted, |error, fitted| *error = start[i] - fitted);
        }
    }
    path
}

/// Weights for the columns, by the normal likelihood of their errors. Averaging with them is
/// steadier than taking the best.
fn plausibility(errors: &ArrayRef2<f64>, independent: f64) -> Array1<f64> {
    let squares = errors.pow2().sum_axis(Axis(0)) + f64::MIN_POSITIVE;
    let least = smallest(&squares);
    let weights = squares.mapv(|x| (least / x).powf(independent / 2.0));
    &weights / weights.sum()
}

fn smallest(values: &ArrayRef1<f64>) -> f64 {
    values.fold(f64::INFINITY, |least, x| least.min(*x))
}
