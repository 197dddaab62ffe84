//! The variables that matter so far: adjusted, at length one, and with their Gram matrix.

use ndarray::{Array1, Array2, ArrayRef1, ArrayRef2, ArrayView1, ArrayViewMut1, Axis, s};

use super::Problem;
use crate::numeric::error::Result;
use crate::numeric::linalg::{add_product, product};
use crate::numeric::parallel::Context;
use crate::vectorized;

/// Adjustment has used a variable up when it leaves less than this share of the length expected.
const USED_UP: f64 = 1e-6;
/// A coefficient below this changes no product by more than rounding does.
const NEGLIGIBLE: f64 = 1e-14;

pub struct WorkingSet<'a> {
    problem: &'a Problem<'a>,
    response: Array1<f64>,
    response_length: f64,
    /// For all the variables: one over the length, the prior, and whether it is a member.
    scales: Array1<f64>,
    prior: Vec<f64>,
    is_member: Vec<bool>,
    members: Vec<usize>,
    rows: Array2<f64>,
    gram: Array2<f64>,
    correlations: Array1<f64>,
}

impl<'a> WorkingSet<'a> {
    pub fn new(problem: &'a Problem<'a>) -> Self {
        // Squares of the response must neither overflow nor vanish.
        let unit = problem.response.fold(f64::MIN_POSITIVE, |most, y| most.max(y.abs()));
        let mut response = problem.response / unit;
        let response_length = unit * normalize(response.view_mut(), 0.0);
        let scales = problem.lengths.mapv(inverse);
        let live = problem.prior.iter().zip(&scales).map(|(&p, &s)| if s > 0.0 { p } else { 0.0 });
        let total = inverse(live.clone().sum());
        Self {
            problem,
            response,
            response_length,
            prior: live.map(|p| p * total).collect(),
            is_member: vec![false; scales.len()],
            scales,
            members: Vec::new(),
            rows: Array2::zeros((0, problem.response.len())),
            gram: Array2::zeros((0, 0)),
            correlations: Array1::zeros(0),
        }
    }

    /// Whether nothing is left to explain, or to explain it with.
    pub fn is_barren(&self) -> bool {
        self.response_length == 0.0
            || self.problem.degrees_of_freedom == 0
            || self.prior.iter().all(|&p| p == 0.0)
    }

    pub fn len(&self) -> usize {
        self.members.len()
    }

    pub fn members(&self) -> &[usize] {
        &self.members
    }

    pub fn contains(&self, variable: usize) -> bool {
        self.is_member[variable]
    }

    pub fn prior(&self) -> &[f64] {
        &self.prior
    }

    pub fn response(&self) -> ArrayView1<'_, f64> {
        self.response.view()
    }

    /// Those of the members with the response.
    pub fn correlations(&self) -> &Array1<f64> {
        &self.correlations
    }

    pub fn extend(&mut self, entrants: &[usize], context: Context) -> Result<()> {
        let old = self.len();
        let mut rows = self.problem.source.gather(entrants);
        rows *= &self.scales.select(Axis(0), entrants).insert_axis(Axis(1));
        let mut rows = self.problem.space.adjust(rows)?;
        for (row, &j) in rows.rows_mut().into_iter().zip(entrants) {
            self.scales[j] *= inverse(normalize(row, USED_UP));
            self.is_member[j] = true;
        }
        self.members.extend(entrants);
        self.rows.append(Axis(0), rows.view()).expect("one length");
        self.correlations.append(Axis(0), rows.dot(&self.response).view()).expect("a vector");

        let size = self.len();
        let new = context.fill_columns((entrants.len(), size), 256, |range, mut out| {
            add_product(&mut out, 1.0, &rows, &self.rows.slice(s![range, ..]).t());
        })?;
        let mut gram = Array2::zeros((size, size));
        gram.slice_mut(s![..old, ..old]).assign(&self.gram);
        gram.slice_mut(s![..old, old..]).assign(&new.slice(s![.., ..old]).t());
        gram.slice_mut(s![old.., ..]).assign(&new);
        self.gram = gram;
        Ok(())
    }

    /// The members' products with the sum that these coefficients give.
    pub fn gram_times(&self, coefficients: &ArrayRef1<f64>) -> Array1<f64> {
        let mut out = vec![0.0; self.len()];
        let gram = self.gram.as_slice().expect("row-major");
        add_rows(&mut out, gram, coefficients.as_slice().expect("contiguous"));
        out.into()
    }

    /// A sum of the members for each row of coefficients.
    pub fn combine(&self, coefficients: &ArrayRef2<f64>) -> Array2<f64> {
        product(coefficients, &self.rows)
    }

    /// The products of all the variables with adjusted vectors, in one pass.
    pub fn correlate_all(&self, vectors: &ArrayRef2<f64>, context: Context) -> Result<Array2<f64>> {
        let p = self.scales.len();
        if vectors.nrows() == 0 || self.len() == p {
            return Ok(Array2::zeros((vectors.nrows(), p)));
        }
        let vectors = self.problem.space.pull_back(vectors)?;
        Ok(self.problem.source.products(&vectors, context)? * &self.scales)
    }

    /// The members' coefficients in the caller's units, among zeros for the other variables.
    pub fn slopes(&self, coefficients: &ArrayRef1<f64>) -> Array1<f64> {
        let mut slopes = Array1::zeros(self.scales.len());
        for (&j, b) in self.members.iter().zip(coefficients) {
            slopes[j] = b * self.response_length * self.scales[j];
        }
        slopes
    }
}

/// Scales to length one, and returns the former length; or zeros, if that is `least` or less.
fn normalize(mut values: ArrayViewMut1<f64>, least: f64) -> f64 {
    let length = values.dot(&values).sqrt();
    let length = if length > least { length } else { 0.0 };
    values *= inverse(length);
    length
}

fn inverse(x: f64) -> f64 {
    if x > 0.0 { x.recip() } else { 0.0 }
}

vectorized! {
    fn add_rows[_simd](out: &mut [f64], rows: &[f64], weights: &[f64]) {
        for (row, &weight) in rows.chunks_exact(out.len().max(1)).zip(weights) {
            if weight.abs() > NEGLIGIBLE {
                for (sum, x) in out.iter_mut().zip(row) {
                    *sum += weight * x;
                }
            }
        }
    }
}
