//! Ranks and residuals of one response.

use ndarray::{Array1, Array2, ArrayRef1, ArrayRef2, ArrayView2, Axis};

use crate::stats::adjustment::project_out;

/// Replaces each value by its score. Entry i of `table` is the score of rank 1 + i/2, so that
/// ties take the score of their mean rank.
pub fn rank_scores(values: &ArrayRef1<f64>, table: &[f64]) -> Array1<f64> {
    let mut order: Vec<(f64, usize)> = values.iter().copied().zip(0..).collect();
    order.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let mut scores = Array1::zeros(values.len());
    let mut first = 0;
    for tie in order.chunk_by(|a, b| a.0 == b.0) {
        for &(_, sample) in tie {
            scores[sample] = table[2 * first + tie.len() - 1];
        }
        first += tie.len();
    }
    scores
}

/// Orthonormal rows that span the intercept and the covariates.
#[derive(Clone, Copy)]
pub struct Basis<'a>(pub ArrayView2<'a, f64>);

impl Basis<'_> {
    pub fn degrees_of_freedom(&self) -> usize {
        self.0.ncols() - self.0.nrows()
    }

    /// Takes the covariates out of each row.
    pub fn project(&self, rows: &mut ArrayRef2<f64>) {
        project_out(&self.0.t(), &mut rows.view_mut().reversed_axes());
    }

    pub fn residual(&self, values: &ArrayRef1<f64>) -> Array1<f64> {
        let mut residual = values.to_owned();
        self.project(&mut residual.view_mut().insert_axis(Axis(0)));
        residual
    }

    /// The residual of each row, at length one.
    pub fn directions(&self, mut rows: Array2<f64>) -> Array2<f64> {
        self.project(&mut rows);
        for mut row in rows.rows_mut() {
            normalize(&mut row);
        }
        rows
    }
}

/// Takes the part along the unit vector `direction` out of `values`.
pub fn remove(values: &mut ArrayRef1<f64>, direction: &ArrayRef1<f64>) {
    let part = values.dot(direction);
    values.scaled_add(-part, direction);
}

/// Scales to length one, and returns the former length. Zeros stay zeros.
pub fn normalize(values: &mut ArrayRef1<f64>) -> f64 {
    let length = values.dot(values).sqrt();
    let scale = if length > 0.0 { length.recip() } else { 0.0 };
    values.mapv_inplace(|x| x * scale);
    length
}

#[cfg(test)]
mod tests {
    use ndarray::array;

    use super::*;

    #[test]
    fn ties_share_the_score_of_their_mean_rank() {
        let ranks: Vec<f64> = (0..9).map(|i| 1.0 + 0.5 * f64::from(i)).collect();
        let scores = rank_scores(&array![3.0, 0.0, -0.0, 7.0, -1.0], &ranks);
        assert_eq!(scores, array![4.0, 2.5, 2.5, 5.0, 1.0]);
    }
}
