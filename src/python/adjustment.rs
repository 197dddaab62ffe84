//! The covariates' basis, for Python.

use numpy::IntoPyArray;
use pyo3::prelude::*;

use super::arrays::{Matrix, NewMatrix, NewVector};
use super::run::run;
use crate::stats::adjustment::Adjustment;

#[derive(IntoPyObject)]
pub struct AdjustmentRecord<'py> {
    basis: NewMatrix<'py>,
    mean: NewVector<'py>,
    remainder: NewVector<'py>,
    weights: NewMatrix<'py>,
    spare: Vec<usize>,
}

/// With `rows`, the covariates are the basis of another adjustment.
#[pyfunction]
pub fn adjust<'py>(
    py: Python<'py>,
    covariates: Matrix<'py>,
    rows: Option<Vec<usize>>,
) -> PyResult<AdjustmentRecord<'py>> {
    let z = covariates.as_array();
    let found = run(py, 1, |_| match &rows {
        Some(rows) => Ok(Adjustment::on_rows(&z, rows)),
        None => Ok(Adjustment::new(&z)),
    })?;
    Ok(AdjustmentRecord {
        basis: found.basis.into_pyarray(py),
        mean: found.mean.into_pyarray(py),
        remainder: found.remainder.into_pyarray(py),
        weights: found.weights.into_pyarray(py),
        spare: found.spare,
    })
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(adjust, module)?)
}
