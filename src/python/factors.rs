//! The factor step, for Python.

use numpy::IntoPyArray;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::arrays::{NewMatrix, NewVector};
use super::design::DesignArgs;
use super::run::run;
use crate::factors::{Count, choose_factors, top_factors};

#[derive(IntoPyObject)]
pub struct FactorsRecord<'py> {
    factors: NewMatrix<'py>,
    loadings: NewMatrix<'py>,
    spectrum: NewVector<'py>,
    criterion: NewVector<'py>,
    total: f64,
}

/// `limit` is the rule's count, cap or share.
#[pyfunction]
pub fn find_factors<'py>(
    py: Python<'py>,
    design: DesignArgs<'py>,
    rule: &str,
    limit: f64,
    threads: usize,
) -> PyResult<FactorsRecord<'py>> {
    let (design, q) = (design.view()?, limit as usize);
    let count = match rule {
        "given" => None,
        "all" => Some(Count::UpTo(q)),
        "ic2" => Some(Count::Ic2(q)),
        "ratio" => Some(Count::Ratio(q)),
        "share" => Some(Count::Share(limit)),
        _ => return Err(PyValueError::new_err(format!("unknown rule {rule:?}"))),
    };
    let found = run(py, design.useful_threads(threads), |context| match count {
        Some(count) => choose_factors(&design, count, context),
        None => top_factors(&design, q, context),
    })?;
    let [factors, loadings] = [found.factors, found.loadings].map(|a| a.into_pyarray(py));
    let [spectrum, criterion] = [found.spectrum, found.criterion].map(|a| a.into_pyarray(py));
    Ok(FactorsRecord { factors, loadings, spectrum, criterion, total: found.total })
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(find_factors, module)?)?;
    Ok(())
}
