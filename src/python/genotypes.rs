//! Genotypes, for Python.

use ndarray::Array1;
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use super::run::run;
use crate::scan::dosages::{self, Summary};

type Vector<'py> = Bound<'py, PyArray1<f64>>;

/// The fields of [`Summary`], for each variant.
#[derive(IntoPyObject)]
pub struct Summaries<'py> {
    called: Vector<'py>,
    sum: Vector<'py>,
    squares: Vector<'py>,
    range: Vector<'py>,
    with_alt: Vector<'py>,
    with_ref: Vector<'py>,
    sum_with_alt: Vector<'py>,
}

#[pyfunction]
pub fn summarize_dosages<'py>(
    py: Python<'py>,
    dosages: PyReadonlyArray2<'py, f32>,
    threads: usize,
) -> PyResult<Summaries<'py>> {
    let dosages = dosages.as_array();
    let found = run(py, threads, |context| {
        dosages::summarize(context, dosages.as_standard_layout().view())
    })?;
    let each =
        |field: fn(&Summary) -> f64| Array1::from_iter(found.iter().map(field)).into_pyarray(py);
    Ok(Summaries {
        called: each(|x| x.called),
        sum: each(|x| x.sum),
        squares: each(|x| x.squares),
        range: each(|x| x.range),
        with_alt: each(|x| x.with_alt),
        with_ref: each(|x| x.with_ref),
        sum_with_alt: each(|x| x.sum_with_alt),
    })
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(summarize_dosages, module)?)?;
    Ok(())
}
