//! The `factorindex._core` module: the only place that knows of Python.

mod clusters;
mod density;
mod design;
mod factors;
mod inference;
mod model;
mod run;
mod scan;
mod solver;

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
    module.add_function(wrap_pyfunction!(clusters::k_means, module)?)?;
    module.add_function(wrap_pyfunction!(density::kernel_sums, module)?)?;
    module.add_function(wrap_pyfunction!(density::kernel_likelihood, module)?)?;
    module.add_function(wrap_pyfunction!(density::mean_bandwidths, module)?)?;
    module.add_function(wrap_pyfunction!(density::local_linear, module)?)?;
    module.add_function(wrap_pyfunction!(density::curve_values, module)?)?;
    module.add_function(wrap_pyfunction!(solver::next_index, module)?)?;
    module.add_function(wrap_pyfunction!(solver::solve, module)?)?;
    module.add_function(wrap_pyfunction!(solver::rank_bandwidths, module)?)?;
    module.add_function(wrap_pyfunction!(solver::error_bandwidth, module)?)?;
    module.add_function(wrap_pyfunction!(solver::draft_curves, module)?)?;
    module.add_function(wrap_pyfunction!(solver::estimate, module)?)?;
    module.add_function(wrap_pyfunction!(inference::regress_scores, module)?)?;
    module.add_function(wrap_pyfunction!(inference::replicates, module)?)?;
    module.add_function(wrap_pyfunction!(scan::summarize_dosages, module)?)?;
    module.add_function(wrap_pyfunction!(scan::score_rows, module)?)?;
    module.add_function(wrap_pyfunction!(scan::test_genes, module)?)?;
    module.add_function(wrap_pyfunction!(scan::train_weights, module)?)?;
    Ok(())
}
