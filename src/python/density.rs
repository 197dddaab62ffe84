//! Kernel sums, and the curves of a link, for Python.

use numpy::{IntoPyArray, PyArray3};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::arrays::{Matrix, NewMatrix, NewVector, Vector, owned};
use super::records::{CurvesArg, SampleArg, useful_threads};
use super::run::run;
use crate::density::conditional::Conditional;
use crate::density::evaluation::Level;
use crate::density::regression::LocalLinear;
use crate::density::{Derivatives, Kernel, Path};
use crate::solver::adjusted::Curves;

fn path(name: &str) -> PyResult<Path> {
    match name {
        "cheaper" => Ok(Path::Cheaper),
        "exact" => Ok(Path::Exact),
        "grid" => Ok(Path::Grid),
        _ => Err(PyValueError::new_err(format!("unknown path {name:?}"))),
    }
}

/// `derivatives` is the number of axes, and the order.
#[pyfunction]
pub fn kernel_sums<'py>(
    py: Python<'py>,
    sources: Matrix<'py>,
    targets: Matrix<'py>,
    weights: Matrix<'py>,
    derivatives: (usize, usize),
    by: &str,
    threads: usize,
) -> PyResult<Bound<'py, PyArray3<f64>>> {
    let (sources, targets, weights, path) =
        (owned(&sources), owned(&targets), weights.as_array(), path(by)?);
    let derivatives = Derivatives { axes: derivatives.0, order: derivatives.1 };
    let threads = useful_threads(threads, (sources.ncols() + targets.ncols()) / 4, sources.nrows());
    let sums = run(py, threads, |context| {
        Kernel::by_path(sources.view(), targets.view(), path)?.sums(&weights, derivatives, context)
    })?;
    Ok(sums.into_pyarray(py))
}

#[derive(IntoPyObject)]
pub struct EvaluationRecord<'py> {
    value: f64,
    scores: NewMatrix<'py>,
    hessian: NewMatrix<'py>,
    parts: NewMatrix<'py>,
}

/// The sample's factors are the indices.
#[pyfunction]
pub fn kernel_likelihood<'py>(
    py: Python<'py>,
    sample: SampleArg<'py>,
    across: Matrix<'py>,
    bandwidths: Vec<f64>,
    leave_one_out: bool,
    threads: usize,
) -> PyResult<EvaluationRecord<'py>> {
    let (sample, across) = (sample.view(), owned(&across));
    let level = if across.is_empty() { Level::Value } else { Level::Influence };
    let threads = useful_threads(threads, sample.response.len(), sample.factors.nrows());
    let at = run(py, threads, |context| {
        let density =
            Conditional::new(&sample.response, &bandwidths, leave_one_out, sample.groups, context)?;
        density.evaluate(&sample.factors, &across, level, context)
    })?;
    let [scores, hessian, parts] = [at.scores, at.hessian, at.parts].map(|a| a.into_pyarray(py));
    Ok(EvaluationRecord { value: at.value, scores, hessian, parts })
}

#[pyfunction]
pub fn local_linear<'py>(
    py: Python<'py>,
    indices: Matrix<'py>,
    y: Vector<'py>,
    targets: Matrix<'py>,
    bandwidths: Vector<'py>,
    threads: usize,
) -> PyResult<NewVector<'py>> {
    let (indices, y, targets, bandwidths) =
        (owned(&indices), y.as_array(), owned(&targets), bandwidths.as_array());
    let threads = useful_threads(threads, (y.len() + targets.ncols()) / 4, indices.nrows());
    let fit = run(py, threads, |context| {
        LocalLinear::new(&indices, &y).predict(&targets, &bandwidths, context)
    })?;
    Ok(fit.into_pyarray(py))
}

/// The rows m and g.
#[pyfunction]
pub fn curve_values<'py>(
    py: Python<'py>,
    curves: CurvesArg<'py>,
    indices: Matrix<'py>,
    threads: usize,
) -> PyResult<NewMatrix<'py>> {
    let (curves, indices) = (Curves::from(curves), indices.as_array());
    let threads = useful_threads(threads, indices.ncols() / 16, 1);
    Ok(run(py, threads, |context| curves.evaluate(&indices, context))?.into_pyarray(py))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(kernel_sums, module)?)?;
    module.add_function(wrap_pyfunction!(kernel_likelihood, module)?)?;
    module.add_function(wrap_pyfunction!(local_linear, module)?)?;
    module.add_function(wrap_pyfunction!(curve_values, module)?)?;
    Ok(())
}
