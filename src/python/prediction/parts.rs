//! The parts of a prediction, each with its held-out values.

use numpy::IntoPyArray;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::prediction::folds::Folds;
use crate::prediction::surface::{Family, Inputs, Problem};
use crate::prediction::{dense, surface};
use crate::python::arrays::{Matrix, NewVector, Vector};
use crate::python::design::DesignArgs;
use crate::python::records::useful_threads;
use crate::python::run::run;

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
    y: Vector<'py>,
    folds: Vec<usize>,
    independent: f64,
    threads: usize,
) -> PyResult<DenseRecord<'py>> {
    let (design, z, y) = (design.view()?, covariates.as_array(), y.as_array());
    let found = run(py, design.useful_threads(threads), |context| {
        dense::ridge(&design, &z, &y, &Folds::new(folds), independent, context)
    })?;
    Ok(DenseRecord {
        coefficients: found.coefficients.into_pyarray(py),
        errors: found.errors.into_pyarray(py),
    })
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
    module.add_function(wrap_pyfunction!(fit_ridge, module)?)?;
    module.add_function(wrap_pyfunction!(fit_surface, module)?)?;
    module.add_function(wrap_pyfunction!(surface_values, module)?)?;
    Ok(())
}
