//! The only code that removes covariates. A pivoted QR gives their basis, rank and spare columns.

use faer::linalg::solvers::SolveLstsq;
use faer::{Mat, MatRef};
use ndarray::{Array1, Array2, ArrayRef2, Axis};

use super::rounding;
use crate::numeric::linalg::{add_product, as_faer, product, to_array};
use crate::numeric::vectors::centre_rows;

/// A column takes part in a dependence if its coefficient is above this share of the largest.
const INVOLVED: f64 = 1e-5;

pub struct Adjustment {
    /// n × rank, orthonormal and centred: the intercept is implied.
    pub basis: Array2<f64>,
    pub mean: Array1<f64>,
    /// What rounding took from the mean, which matters under a large offset.
    pub remainder: Array1<f64>,
    /// c × rank: takes centred rows of covariates to rows of the basis.
    pub weights: Array2<f64>,
    /// The columns that add nothing to the intercept and those before them.
    pub spare: Vec<usize>,
}

impl Adjustment {
    /// For finite covariates `z`, n × c.
    pub fn new(z: &ArrayRef2<f64>) -> Self {
        let n = z.nrows();
        Self::factorize(z, |j, mean, spread| {
            let precision = rounding::precision(z.column(j).iter().copied());
            (spread, rounding::noise(n, precision, mean, spread).max(f64::MIN_POSITIVE))
        })
    }

    /// For some `rows` of another adjustment's basis, whose columns stand for the covariates.
    pub fn on_rows(basis: &ArrayRef2<f64>, rows: &[usize]) -> Self {
        // A column's rounding error is that of its whole length, however little of it is kept.
        let whole = (basis.nrows() as f64).sqrt().recip();
        Self::factorize(&basis.select(Axis(0), rows), |_, _, _| (whole, 1e-7 * whole))
    }

    /// `scales` gives a column's unit and its rounding error, from its number, mean and spread.
    fn factorize(z: &ArrayRef2<f64>, scales: impl Fn(usize, f64, f64) -> (f64, f64)) -> Self {
        let (n, c) = z.dim();
        let (mut mean, mut remainder) = (Array1::zeros(c), Array1::zeros(c));
        // In units of its own rounding error, so that precise columns are chosen first.
        let mut scaled = Mat::zeros(n, c);
        let (mut units, mut live) = (Array1::ones(c), Vec::new());
        for (j, column) in z.columns().into_iter().enumerate() {
            mean[j] = (&column / n as f64).sum();
            let mut centred = &column - mean[j];
            remainder[j] = (&centred / n as f64).sum();
            centred -= remainder[j];
            let values = as_faer(&centred.view().insert_axis(Axis(1))).to_owned();
            let spread = values.norm_l2() / (n as f64).sqrt();
            let (unit, noise) = scales(j, mean[j], spread);
            if spread > noise {
                scaled.col_mut(j).iter_mut().zip(centred).for_each(|(out, x)| *out = x / noise);
                units[j] = unit;
                live.push((j, noise / unit));
            }
        }
        let mut basis = span(scaled.as_ref(), live.iter().map(|&(j, _)| j).collect());
        // Nearly dependent columns magnify what rounding left of their means.
        centre(&mut basis);
        let mut coordinates = to_array((as_faer(&basis).transpose() * &scaled).as_ref());
        for &(j, size) in &live {
            coordinates.column_mut(j).mapv_inplace(|x| x * size);
        }
        let inverse = right_inverse(&coordinates);
        let spare = spare_columns(&coordinates, &inverse);
        Self { basis, mean, remainder, weights: inverse / units.insert_axis(Axis(1)), spare }
    }
}

/// An orthonormal basis of what the `live` columns hold beyond rounding errors of size one.
fn span(columns: MatRef<f64>, mut live: Vec<usize>) -> Array2<f64> {
    let n = columns.nrows();
    while !live.is_empty() {
        let qr = Mat::from_fn(n, live.len(), |i, k| columns[(i, live[k])]).col_piv_qr();
        let sizes = qr.thin_R().diagonal().column_vector();
        let real: Vec<_> = sizes.iter().map(|size| size.abs() > (n as f64).sqrt()).collect();
        let rank = real.iter().take_while(|&&real| real).count();
        if !real[rank..].contains(&true) {
            return to_array(qr.compute_thin_Q().subcols(0, rank));
        }
        // faer pivots by running norms, which keep half the digits, so it can take a spent column early.
        let (order, last) = (qr.P().arrays().0, real.iter().rposition(|&real| real).unwrap_or(0));
        let spent: Vec<_> = (rank..last).filter(|&k| !real[k]).map(|k| live[order[k]]).collect();
        live.retain(|j| !spent.contains(j));
    }
    Array2::zeros((n, 0))
}

/// The shortest W with `a` W = I, which treats dependent columns alike whatever their order.
fn right_inverse(a: &ArrayRef2<f64>) -> Array2<f64> {
    let (rank, c) = a.dim();
    if rank == 0 {
        return Array2::zeros((c, 0));
    }
    let left = as_faer(a).transpose().col_piv_qr().solve_lstsq(Mat::<f64>::identity(c, c));
    to_array(left.transpose())
}

/// The last column of each dependence, by elimination in the projector on the null space.
fn spare_columns(coordinates: &Array2<f64>, inverse: &Array2<f64>) -> Vec<usize> {
    let (rank, c) = coordinates.dim();
    let mut spare = Vec::new();
    if rank == c {
        return spare;
    }
    let mut null = Array2::<f64>::eye(c) - product(inverse, coordinates);
    for j in (0..c).rev() {
        let row = null.row(j).insert_axis(Axis(1)).to_owned();
        let length = row.pow2().sum().sqrt();
        if spare.len() < c - rank && length > INVOLVED {
            project_out(&(row / length), &mut null.view_mut().reversed_axes());
            spare.push(j);
        }
    }
    spare.reverse();
    spare
}

/// Takes from `columns` (n × m) their parts along the orthonormal columns of `basis`.
pub fn project_out(basis: &ArrayRef2<f64>, columns: &mut ArrayRef2<f64>) {
    if basis.ncols() > 0 {
        let along = product(&basis.t(), columns);
        add_product(columns, -1.0, basis, &along);
    }
}

/// Takes their means and the covariates out of `columns`.
pub fn remove(basis: &ArrayRef2<f64>, columns: &mut ArrayRef2<f64>) {
    centre(columns);
    project_out(basis, columns);
}

fn centre(u: &mut ArrayRef2<f64>) {
    let (n, width) = u.dim();
    match u.as_slice_mut() {
        Some(values) if width > 0 => centre_rows(values, width),
        _ => u.columns_mut().into_iter().for_each(|mut column| column -= column.sum() / n as f64),
    }
}
