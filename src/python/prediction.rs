//! The parts of a prediction, for Python.

use numpy::{IntoPyArray, PyReadonlyArray2, PyReadwriteArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::arrays::{Matrix, NewMatrix, NewVector, Vector};
use super::design::{DataArg, DesignArgs};
use super::records::{LimitsArg, ModelArg, SampleArg, useful_threads};
use super::run::run;
use crate::prediction::folds::Folds;
use crate::prediction::rows::FactorModel;
use crate::prediction::surface::{Family, Inputs, Problem};
use crate::prediction::{dense, refits, rows, surface};
use crate::solver::model::Model;

/// X v, or X'v if `transposed`.
#[pyfunction]
fn design_product<'py>(
    py: Python<'py>,
    design: DesignArgs<'py>,
    v: Matrix<'py>,
    transposed: bool,
    threads: usize,
) -> PyResult<NewMatrix<'py>> {
    let (design, v) = (design.view()?, v.as_array());
    let product = run(py, design.useful_threads(threads), |context| match transposed {
        true => design.transposed_times(&v, context),
        false => design.times(&v, context),
    })?;
    Ok(product.into_pyarray(py))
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

#[derive(IntoPyObject)]
struct FittedRecord<'py> {
    coefficients: NewVector<'py>,
    held_out: NewVector<'py>,
}

#[derive(IntoPyObject)]
struct DenseRecord<'py> {
    coefficients: NewVector<'py>,
    errors: NewVector<'py>,
}

#[pyfunction]
fn fit_ridge<'py>(
    py: Python<'py>,
    design: DesignArgs<'py>,
    covariates: Matrix<'py>,
    responses: Matrix<'py>,
    folds: Vec<usize>,
    independent: f64,
    threads: usize,
) -> PyResult<DenseRecord<'py>> {
    let (design, z, responses) = (design.view()?, covariates.as_array(), responses.as_array());
    let found = run(py, design.useful_threads(threads), |context| {
        dense::ridge(&design, &z, &responses, &Folds::new(folds), independent, context)
    })?;
    Ok(DenseRecord {
        coefficients: found.coefficients.into_pyarray(py),
        errors: found.errors.into_pyarray(py),
    })
}

#[derive(IntoPyObject)]
struct RefitRecord<'py> {
    indices: NewMatrix<'py>,
    means: Option<NewVector<'py>>,
}

#[pyfunction]
fn refit_indices<'py>(
    py: Python<'py>,
    sample: SampleArg<'py>,
    model: ModelArg<'py>,
    start: Matrix<'py>,
    folds: Vec<usize>,
    limits: LimitsArg,
    threads: usize,
) -> PyResult<Vec<RefitRecord<'py>>> {
    let (sample, model, start) = (sample.view(), Model::try_from(model)?, start.as_array());
    let threads = useful_threads(threads, 2 * folds.len(), start.ncols());
    let found = run(py, threads, |context| {
        refits::refits(sample, &model, &start, &Folds::new(folds), limits.into(), context)
    })?;
    let record = |refit: refits::Refit| RefitRecord {
        indices: refit.indices.into_pyarray(py),
        means: refit.means.map(|means| means.into_pyarray(py)),
    };
    Ok(found.into_iter().map(record).collect())
}

#[derive(FromPyObject)]
struct InputsArg<'py> {
    points: Matrix<'py>,
    terms: Matrix<'py>,
}

impl InputsArg<'_> {
    fn view(&self) -> Inputs<'_> {
        Inputs { points: self.points.as_array(), terms: self.terms.as_array() }
    }
}

#[derive(FromPyObject)]
struct ProblemArg<'py> {
    inputs: InputsArg<'py>,
    held_out: InputsArg<'py>,
    knots: Matrix<'py>,
    free: usize,
    response: Vector<'py>,
    family: String,
}

#[pyfunction]
fn fit_surface<'py>(
    py: Python<'py>,
    problem: ProblemArg<'py>,
    folds: Vec<usize>,
    threads: usize,
) -> PyResult<FittedRecord<'py>> {
    let problem = Problem {
        inputs: problem.inputs.view(),
        held_out: problem.held_out.view(),
        knots: &problem.knots.as_array(),
        free: problem.free,
        response: &problem.response.as_array(),
        family: match problem.family.as_str() {
            "normal" => Family::Normal,
            "logistic" => Family::Logistic,
            "gamma" => Family::Gamma,
            other => return Err(PyValueError::new_err(format!("unknown family {other:?}"))),
        },
    };
    let threads = useful_threads(threads, folds.len() / 4, 1);
    let found = run(py, threads, |context| problem.fit(&Folds::new(folds), context))?;
    Ok(FittedRecord {
        coefficients: found.coefficients.into_pyarray(py),
        held_out: found.held_out.into_pyarray(py),
    })
}

#[pyfunction]
fn surface_values<'py>(
    py: Python<'py>,
    inputs: InputsArg<'py>,
    knots: Matrix<'py>,
    coefficients: Vector<'py>,
    threads: usize,
) -> PyResult<NewVector<'py>> {
    let (inputs, knots, coefficients) = (inputs.view(), knots.as_array(), coefficients.as_array());
    let threads = useful_threads(threads, inputs.points.nrows() / 8, 1);
    let values =
        run(py, threads, |context| surface::evaluate(inputs, &knots, &coefficients, context))?;
    Ok(values.into_pyarray(py))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(design_product, module)?)?;
    module.add_function(wrap_pyfunction!(residual_squares, module)?)?;
    module.add_function(wrap_pyfunction!(bounded_product, module)?)?;
    module.add_function(wrap_pyfunction!(fill_missing, module)?)?;
    module.add_function(wrap_pyfunction!(fit_ridge, module)?)?;
    module.add_function(wrap_pyfunction!(refit_indices, module)?)?;
    module.add_function(wrap_pyfunction!(fit_surface, module)?)?;
    module.add_function(wrap_pyfunction!(surface_values, module)?)?;
    Ok(())
}
