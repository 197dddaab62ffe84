//! Single passes over X.

use numpy::{IntoPyArray, PyReadonlyArray1, PyReadonlyArray2, PyReadwriteArray2};
use pyo3::prelude::*;

use crate::prediction::remainder::{Sums, Test};
use crate::prediction::rows::{self, FactorModel};
use crate::python::arrays::{Matrix, NewMatrix, NewVector, Vector};
use crate::python::design::{DataArg, DesignArgs};
use crate::python::records::useful_threads;
use crate::python::run::run;

/// X'u.
#[pyfunction]
fn column_products<'py>(
    py: Python<'py>,
    design: DesignArgs<'py>,
    u: Matrix<'py>,
    threads: usize,
) -> PyResult<NewMatrix<'py>> {
    let (design, u) = (design.view()?, u.as_array());
    let threads = design.useful_threads(threads);
    Ok(run(py, threads, |context| design.transposed_times(&u, context))?.into_pyarray(py))
}

/// The chosen columns, one in each row.
#[pyfunction]
fn design_columns<'py>(
    py: Python<'py>,
    design: DesignArgs<'py>,
    chosen: Vec<usize>,
) -> PyResult<NewMatrix<'py>> {
    let design = design.view()?;
    Ok(run(py, 1, |_| Ok(design.gather(&chosen)))?.into_pyarray(py))
}

#[derive(FromPyObject)]
struct TestArg<'py> {
    known: Matrix<'py>,
    scores: Vector<'py>,
    groups: PyReadonlyArray1<'py, i64>,
    signs: Matrix<'py>,
    lengths: Vector<'py>,
    unit: f64,
}

#[derive(IntoPyObject)]
struct SumsRecord {
    excess: f64,
    squares: f64,
    fourths: f64,
    largest: f64,
    usual: f64,
}

#[pyfunction]
fn remainder_sums(
    py: Python<'_>,
    design: DesignArgs<'_>,
    test: TestArg<'_>,
    threads: usize,
) -> PyResult<Option<SumsRecord>> {
    let (design, unit) = (design.view()?, test.unit);
    let test = Test {
        known: &test.known.as_array(),
        scores: &test.scores.as_array(),
        groups: &test.groups.as_array().iter().map(|&group| group as usize).collect::<Vec<_>>(),
        signs: &test.signs.as_array(),
        lengths: &test.lengths.as_array(),
    };
    let threads = design.useful_threads(threads);
    let sums = run(py, threads, |context| test.sums(&design.rescaled(unit.recip()), context))?;
    Ok(sums.map(|Sums { excess, squares, fourths, largest, usual }| SumsRecord {
        excess,
        squares,
        fourths,
        largest,
        usual,
    }))
}

#[pyfunction]
fn bounded_product<'py>(
    py: Python<'py>,
    x: DataArg<'py>,
    mean: Vector<'py>,
    remainder: Vector<'py>,
    limits: Vector<'py>,
    weights: Matrix<'py>,
    threads: usize,
) -> PyResult<NewMatrix<'py>> {
    let (x, limits, weights) = (x.view(), limits.as_array(), weights.as_array());
    let (mean, remainder) = (mean.as_array().to_vec(), remainder.as_array().to_vec());
    let product = run(py, x.useful_threads(threads), |context| {
        rows::bounded_product(x, &mean, &remainder, &limits, &weights, context)
    })?;
    Ok(product.into_pyarray(py))
}

#[pyfunction]
fn residual_squares<'py>(
    py: Python<'py>,
    design: DesignArgs<'py>,
    factors: Matrix<'py>,
    loadings: Matrix<'py>,
    unit: f64,
    threads: usize,
) -> PyResult<NewVector<'py>> {
    let (design, factors, loadings) = (design.view()?, factors.as_array(), loadings.as_array());
    let squares = run(py, design.useful_threads(threads), |context| {
        rows::residual_squares(&design, &factors, &loadings, unit, context)
    })?;
    Ok(squares.into_pyarray(py))
}

#[derive(FromPyObject)]
struct FactorModelArg<'py> {
    mean: Vector<'py>,
    explained: Matrix<'py>,
    raw_loadings: Matrix<'py>,
    inverse_noise: Vector<'py>,
}

#[pyfunction]
fn fill_missing<'py>(
    py: Python<'py>,
    model: FactorModelArg<'py>,
    mut x: PyReadwriteArray2<'py, f64>,
    missing: PyReadonlyArray2<'py, bool>,
    covariates: Matrix<'py>,
    threads: usize,
) -> PyResult<()> {
    let model = FactorModel {
        mean: &model.mean.as_array(),
        explained: &model.explained.as_array(),
        loadings: &model.raw_loadings.as_array(),
        weights: &model.inverse_noise.as_array(),
    };
    let (mut x, missing, z) = (x.as_array_mut(), missing.as_array(), covariates.as_array());
    run(py, useful_threads(threads, x.len() / 256, 1), |context| {
        model.fill(&mut x, &missing, &z, context)
    })
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(column_products, module)?)?;
    module.add_function(wrap_pyfunction!(design_columns, module)?)?;
    module.add_function(wrap_pyfunction!(remainder_sums, module)?)?;
    module.add_function(wrap_pyfunction!(bounded_product, module)?)?;
    module.add_function(wrap_pyfunction!(residual_squares, module)?)?;
    module.add_function(wrap_pyfunction!(fill_missing, module)?)?;
    Ok(())
}
