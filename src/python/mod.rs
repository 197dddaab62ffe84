//! The `factorindex._core` module: the only place that knows of Python.

mod adjustment;
mod arrays;
mod density;
mod design;
mod factors;
mod genotypes;
mod inference;
mod k_means;
mod prediction;
mod records;
mod run;
mod scan;
mod single_effects;
mod solver;

use pyo3::prelude::*;

#[pyfunction]
fn instruction_set() -> &'static str {
    crate::numeric::simd::instruction_set()
}

#[pymodule]
fn _core(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_function(wrap_pyfunction!(instruction_set, module)?)?;
    adjustment::register(module)?;
    k_means::register(module)?;
    density::register(module)?;
    design::register(module)?;
    factors::register(module)?;
    genotypes::register(module)?;
    inference::register(module)?;
    prediction::register(module)?;
    scan::register(module)?;
    single_effects::register(module)?;
    solver::register(module)?;
    Ok(())
}
