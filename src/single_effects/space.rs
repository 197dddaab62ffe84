//! Where the errors are white and the covariates are gone.

use ndarray::{Array2, ArrayRef2, ArrayView2};

use crate::numeric::error::Result;
use crate::stats::adjustment::project_out;

/// A linear map of the samples, applied to each row.
pub trait Space: Sync {
    fn adjust(&self, rows: Array2<f64>) -> Result<Array2<f64>>;
    /// The transpose of `adjust`, for rows that are adjusted. Its result is row-major.
    fn pull_back(&self, rows: &ArrayRef2<f64>) -> Result<Array2<f64>>;
}

/// Some of `total` samples, with the orthonormal rows of `basis` projected out.
pub struct Fold<'a> {
    pub total: usize,
    pub samples: &'a [usize],
    pub basis: ArrayView2<'a, f64>,
}

impl Space for Fold<'_> {
    fn adjust(&self, rows: Array2<f64>) -> Result<Array2<f64>> {
        let mut own = Array2::zeros((rows.nrows(), self.samples.len()));
        for (mut own, row) in own.rows_mut().into_iter().zip(rows.rows()) {
            own.iter_mut().zip(self.samples).for_each(|(x, &i)| *x = row[i]);
        }
        project_out(&self.basis.t(), &mut own.view_mut().reversed_axes());
        Ok(own)
    }

    fn pull_back(&self, rows: &ArrayRef2<f64>) -> Result<Array2<f64>> {
        let mut all = Array2::zeros((rows.nrows(), self.total));
        for (mut all, row) in all.rows_mut().into_iter().zip(rows.rows()) {
            self.samples.iter().zip(row).for_each(|(&i, &x)| all[i] += x);
        }
        Ok(all)
    }
}
