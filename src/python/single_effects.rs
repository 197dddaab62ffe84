//! The sum of single effects, for Python.

use std::sync::OnceLock;

use ndarray::{Array1, Array2, ArrayRef2, Axis};
use numpy::{IntoPyArray, PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::design::DesignArgs;
use super::run::run;
use crate::numeric::error::{Error, Result};
use crate::scan::products::Rows;
use crate::single_effects::{self, Fold, Problem, Settings, Source, Space};

type Values<'py> = PyReadonlyArray1<'py, f64>;
type Vector<'py> = Bound<'py, PyArray1<f64>>;
type Matrix<'py> = Bound<'py, PyArray2<f64>>;

#[derive(FromPyObject)]
pub enum VariablesArg<'py> {
    Rows(PyReadonlyArray2<'py, f32>),
    Design(DesignArgs<'py>),
}

#[derive(FromPyObject)]
pub enum SpaceArg<'py> {
    Fold { samples: PyReadonlyArray1<'py, usize>, basis: PyReadonlyArray2<'py, f64> },
    Methods(Py<PyAny>),
}

/// A Python object with the methods of a `Space`, each called about once a round.
struct Methods<'a> {
    object: &'a Py<PyAny>,
    raised: &'a OnceLock<PyErr>,
}

impl Methods<'_> {
    fn call(&self, name: &str, rows: Array2<f64>) -> Result<Array2<f64>> {
        let result = Python::attach(|py| {
            let result = self.object.bind(py).call_method1(name, (rows.into_pyarray(py),))?;
            let result: PyReadonlyArray2<f64> = result.extract()?;
            Ok(result.as_array().as_standard_layout().into_owned())
        });
        result.map_err(|error: PyErr| {
            self.raised.get_or_init(|| error);
            Error::Interrupted
        })
    }
}

impl Space for Methods<'_> {
    fn adjust(&self, rows: Array2<f64>) -> Result<Array2<f64>> {
        self.call("adjust", rows)
    }

    fn pull_back(&self, rows: &ArrayRef2<f64>) -> Result<Array2<f64>> {
        self.call("pull_back", rows.to_owned())
    }
}

/// The fields of a Python `Problem`.
#[derive(FromPyObject)]
pub struct ProblemArgs<'py> {
    variables: VariablesArg<'py>,
    space: SpaceArg<'py>,
    degrees_of_freedom: usize,
    response: Values<'py>,
    lengths: Values<'py>,
    prior: Values<'py>,
}

/// The fields of a Python `Settings`.
#[derive(FromPyObject)]
pub struct SettingsArgs {
    max_effects: usize,
    sizes: Vec<(f64, f64)>,
    least_evidence: f64,
    weak_evidence: f64,
    rounds: usize,
    batch: usize,
    entry: f64,
    sweeps: usize,
    tolerance: f64,
    locate: bool,
}

#[derive(IntoPyObject)]
pub struct Found<'py> {
    coefficients: Vector<'py>,
    evidence: Vector<'py>,
    chances: Vector<'py>,
    probabilities: Matrix<'py>,
    log_bayes_factors: Matrix<'py>,
}

#[pyfunction]
pub fn fit_single_effects<'py>(
    py: Python<'py>,
    problem: ProblemArgs<'py>,
    settings: SettingsArgs,
    threads: usize,
) -> PyResult<Found<'py>> {
    let (rows, design);
    let (source, threads): (&dyn Source, _) = match &problem.variables {
        VariablesArg::Rows(values) if values.as_array().is_standard_layout() => {
            rows = Rows::Single(values.as_array());
            (&rows, threads)
        }
        VariablesArg::Rows(_) => return Err(PyValueError::new_err("the rows must be contiguous")),
        VariablesArg::Design(parts) => {
            design = parts.view()?;
            (&design, design.useful_threads(threads))
        }
    };
    let raised = OnceLock::new();
    let (fold, methods);
    let space: &dyn Space = match &problem.space {
        SpaceArg::Fold { samples, basis } => {
            let (total, samples) = (source.dim().0, samples.as_slice()?);
            fold = Fold { total, samples, basis: basis.as_array() };
            &fold
        }
        SpaceArg::Methods(object) => {
            methods = Methods { object, raised: &raised };
            &methods
        }
    };
    let problem = Problem {
        source,
        space,
        degrees_of_freedom: problem.degrees_of_freedom,
        response: &problem.response.as_array(),
        lengths: &problem.lengths.as_array(),
        prior: &problem.prior.as_array(),
    };
    let settings = Settings {
        max_effects: settings.max_effects,
        sizes: settings.sizes,
        least_evidence: settings.least_evidence,
        weak_evidence: settings.weak_evidence,
        rounds: settings.rounds,
        batch: settings.batch,
        entry: settings.entry,
        sweeps: settings.sweeps,
        tolerance: settings.tolerance,
        locate: settings.locate,
    };
    let fit = run(py, threads, |context| single_effects::fit(&problem, &settings, context));
    let fit = fit.map_err(|error| raised.get().map_or(error, |raised| raised.clone_ref(py)))?;
    Ok(Found {
        coefficients: fit.coefficients.into_pyarray(py),
        evidence: fit.evidence.into_pyarray(py),
        chances: fit.chances.into_pyarray(py),
        probabilities: fit.probabilities.into_pyarray(py),
        log_bayes_factors: fit.log_bayes_factors.into_pyarray(py),
    })
}

/// The length of each column of the design, once the orthonormal columns of `removed` are out.
#[pyfunction]
pub fn lengths_without<'py>(
    py: Python<'py>,
    design: DesignArgs<'py>,
    removed: PyReadonlyArray2<'py, f64>,
    threads: usize,
) -> PyResult<Vector<'py>> {
    let (design, removed) = (design.view()?, removed.as_array());
    let lengths = run(py, design.useful_threads(threads), |context| {
        let whole = design.deviations() * (design.dim().0 as f64).sqrt();
        if removed.ncols() == 0 {
            return Ok(whole);
        }
        let parts = design.transposed_times(&removed, context)?;
        let left = parts.axis_iter(Axis(0)).zip(whole).map(|(parts, whole)| {
            let share = 1.0 - parts.fold(0.0, |sum, part| sum + (part / whole).powi(2));
            // A difference of squares keeps half the digits.
            if share > 1e-12 { whole * share.sqrt() } else { 0.0 }
        });
        Ok(left.collect::<Array1<f64>>())
    })?;
    Ok(lengths.into_pyarray(py))
}

/// The sum of the design's columns, each times its coefficient. It reads those that are not zero.
#[pyfunction]
pub fn sparse_product<'py>(
    py: Python<'py>,
    design: DesignArgs<'py>,
    coefficients: Values<'py>,
) -> PyResult<Vector<'py>> {
    let (design, coefficients) = (design.view()?, coefficients.as_array());
    let sum = run(py, 1, |_| {
        let used: Vec<_> = (0..coefficients.len()).filter(|&j| coefficients[j] != 0.0).collect();
        Ok(coefficients.select(Axis(0), &used).dot(&design.gather(&used)))
    })?;
    Ok(sum.into_pyarray(py))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(fit_single_effects, module)?)?;
    module.add_function(wrap_pyfunction!(lengths_without, module)?)?;
    module.add_function(wrap_pyfunction!(sparse_product, module)?)?;
    Ok(())
}
