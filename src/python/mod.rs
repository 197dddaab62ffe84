//! The `factorindex._core` module: the only place that knows of Python.

mod design;
mod factors;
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
    module.add_function(wrap_pyfunction!(design::measure_columns, module)?)?;
    module.add_function(wrap_pyfunction!(design::centred_product, module)?)?;
    module.add_function(wrap_pyfunction!(factors::find_factors, module)?)?;
    Ok(())
}
