//! Residuals of one response.

use ndarray::{ArrayRef1, ArrayRef2, ArrayView2};

use crate::stats::adjustment::project_out;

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
}

/// Scales to length one, and returns the former length. Zeros stay zeros.
pub fn normalize(values: &mut ArrayRef1<f64>) -> f64 {
    let length = values.dot(values).sqrt();
    let scale = if length > 0.0 { length.recip() } else { 0.0 };
    values.mapv_inplace(|x| x * scale);
    length
}
