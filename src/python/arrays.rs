//! NumPy's arrays, as they come in and go out.

use ndarray::Array2;
use numpy::{PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

pub type Vector<'py> = PyReadonlyArray1<'py, f64>;
pub type Matrix<'py> = PyReadonlyArray2<'py, f64>;
pub type NewVector<'py> = Bound<'py, PyArray1<f64>>;
pub type NewMatrix<'py> = Bound<'py, PyArray2<f64>>;

/// A row-major copy.
pub fn owned(matrix: &Matrix) -> Array2<f64> {
    matrix.as_array().as_standard_layout().into_owned()
}
