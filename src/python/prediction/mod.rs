//! Prediction, for Python.

mod parts;
mod passes;

use pyo3::prelude::*;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    parts::register(module)?;
    passes::register(module)
}
