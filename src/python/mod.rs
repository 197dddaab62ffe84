//! The `factorindex._core` module: the only place that knows of Python.

mod run;

use pyo3::prelude::*;

#[pyfunction]
fn instruction_set() -> &'static str {
    crate::simd::instruction_set()
}

#[pymodule]
fn _core(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_function(wrap_pyfunction!(instruction_set, module)?)?;
    Ok(())
}
