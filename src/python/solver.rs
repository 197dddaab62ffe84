//! The stages of a fit, for Python.

use ndarray::Array2;
use numpy::IntoPyArray;
use pyo3::prelude::*;

use super::arrays::{Matrix, NewMatrix, NewVector, Vector};
use super::design::DesignArgs;
use super::model::{LadderArg, ModelArg, SampleArg, limits, path, useful_threads};
use super::run::run;
use crate::solver::adjusted::errors::KernelErrors;
use crate::solver::joint::Supervision;
use crate::solver::ladder::Top;
use crate::solver::model::Model;
use crate::solver::starts::Search;
use crate::solver::{adjusted, ranks, starts};

/// The best bandwidths, their value, and all that were tried.
pub type Climbed = (Vec<f64>, f64, Vec<Vec<f64>>);

pub fn climbed(top: Top) -> Climbed {
    (top.bandwidths, top.value, top.tried)
}

/// `search` is the number of slices, the most climbs, and their limits.
#[pyfunction]
pub fn next_index<'py>(
    py: Python<'py>,
    sample: SampleArg<'py>,
    known: Matrix<'py>,
    bandwidths: Vec<f64>,
    search: (usize, usize, (f64, usize)),
    threads: usize,
) -> PyResult<NewMatrix<'py>> {
    let (sample, known) = (sample.view()?, known.as_array());
    let search = Search { slices: search.0, climbs: search.1, limits: limits(search.2) };
    let threads = useful_threads(threads, sample.response.len(), known.ncols() + 1);
    let top = run(py, threads, |context| {
        starts::next_index(sample, &known, &bandwidths, &search, context)
    })?;
    Ok(top.point.into_pyarray(py))
}

/// The directions, the objective's value there, and whether they converged.
#[pyfunction]
pub fn solve<'py>(
    py: Python<'py>,
    sample: SampleArg<'py>,
    model: ModelArg<'py>,
    start: Matrix<'py>,
    within: (f64, usize),
    threads: usize,
) -> PyResult<(NewMatrix<'py>, f64, bool)> {
    let (sample, model, start) = (sample.view()?, Model::try_from(model)?, start.as_array());
    let threads = useful_threads(threads, sample.response.len(), start.ncols());
    let top = run(py, threads, |context| model.solve(sample, &start, limits(within), context))?;
    Ok((top.point.chart.directions.into_pyarray(py), top.value, top.converged))
}

#[pyfunction]
pub fn rank_bandwidths<'py>(
    py: Python<'py>,
    sample: SampleArg<'py>,
    directions: Matrix<'py>,
    ladder: LadderArg,
    threads: usize,
) -> PyResult<Climbed> {
    let (sample, directions, ladder) = (sample.view()?, directions.as_array(), ladder.into());
    let threads = useful_threads(threads, sample.response.len(), directions.ncols());
    run(py, threads, |context| ranks::best_bandwidths(sample, &directions, &ladder, context))
        .map(climbed)
}

#[pyfunction]
pub fn error_bandwidth<'py>(
    py: Python<'py>,
    residuals: Vector<'py>,
    ladder: LadderArg,
    by: &str,
    threads: usize,
) -> PyResult<Climbed> {
    let (residuals, ladder, path) = (residuals.as_array().to_owned(), ladder.into(), path(by)?);
    let threads = useful_threads(threads, residuals.len() / 2, 1);
    run(py, threads, |context| KernelErrors::best_bandwidth(&residuals, &ladder, path, context))
        .map(climbed)
}

/// The directions, the knots' ends, the coefficients and their penalties; the residuals; the
/// curves' degrees of freedom, and the sum of the log spreads.
#[pyfunction]
pub fn draft_curves<'py>(
    py: Python<'py>,
    sample: SampleArg<'py>,
    start: Matrix<'py>,
    segments: usize,
    rounds: usize,
    threads: usize,
) -> PyResult<([NewMatrix<'py>; 4], NewMatrix<'py>, f64, f64)> {
    let (sample, start) = (sample.view()?, start.as_array());
    let threads = useful_threads(threads, sample.response.len(), 1);
    let draft =
        run(py, threads, |context| adjusted::draft(sample, &start, segments, rounds, context))?;
    let ends: Vec<_> = draft.curves.knots.ends.iter().map(|&(low, high)| [low, high]).collect();
    let matrices =
        [draft.directions, Array2::from(ends), draft.curves.coefficients, draft.curves.penalties];
    Ok((
        matrices.map(|a| a.into_pyarray(py)),
        draft.residuals.into_pyarray(py),
        draft.freedom,
        draft.log_spread,
    ))
}

#[derive(FromPyObject)]
pub struct PlanArg<'py> {
    model: ModelArg<'py>,
    start: Matrix<'py>,
    limits: (f64, usize),
    strength: f64,
    joint_limits: (f64, usize),
    groups: Vec<usize>,
    inflation: f64,
}

#[derive(IntoPyObject)]
pub struct Estimate<'py> {
    factors: NewMatrix<'py>,
    loadings: NewMatrix<'py>,
    directions: NewMatrix<'py>,
    indices: NewMatrix<'py>,
    effects: NewMatrix<'py>,
    errors: NewMatrix<'py>,
    covariance: NewMatrix<'py>,
    statistics: NewVector<'py>,
    coefficients: Option<NewMatrix<'py>>,
    freedom: f64,
    converged: bool,
    settled: bool,
    steps: usize,
    inference_time: f64,
}

#[pyfunction]
pub fn estimate<'py>(
    py: Python<'py>,
    design: DesignArgs<'py>,
    loadings: Matrix<'py>,
    sample: SampleArg<'py>,
    plan: PlanArg<'py>,
    threads: usize,
) -> PyResult<Estimate<'py>> {
    let (design, loadings, sample) = (design.view()?, loadings.as_array(), sample.view()?);
    let (tolerance, steps) = plan.joint_limits;
    let plan = crate::inference::estimate::Plan {
        model: &Model::try_from(plan.model)?,
        start: &plan.start.as_array(),
        limits: limits(plan.limits),
        supervision: Supervision { strength: plan.strength, tolerance, steps },
        groups: &plan.groups,
        inflation: plan.inflation,
    };
    let samples = sample.response.len() * plan.groups.len().clamp(1, 8);
    let threads =
        design.useful_threads(threads).max(useful_threads(threads, samples, plan.start.ncols()));
    let top = run(py, threads, |context| {
        crate::inference::estimate::estimate(&design, &loadings, sample, &plan, context)
    })?;
    let crate::inference::estimate::Estimate {
        fit,
        effects,
        uncertainty,
        coefficients,
        settled,
        inference_time,
    } = top.point;
    Ok(Estimate {
        factors: fit.factors.into_pyarray(py),
        loadings: fit.loadings.into_pyarray(py),
        directions: fit.directions.into_pyarray(py),
        indices: fit.indices.into_pyarray(py),
        effects: effects.into_pyarray(py),
        errors: uncertainty.errors.into_pyarray(py),
        covariance: uncertainty.covariance.into_pyarray(py),
        statistics: uncertainty.statistics.into_pyarray(py),
        coefficients: coefficients.map(|a| a.into_pyarray(py)),
        freedom: uncertainty.freedom,
        converged: top.converged,
        settled,
        steps: top.steps,
        inference_time,
    })
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(next_index, module)?)?;
    module.add_function(wrap_pyfunction!(solve, module)?)?;
    module.add_function(wrap_pyfunction!(rank_bandwidths, module)?)?;
    module.add_function(wrap_pyfunction!(error_bandwidth, module)?)?;
    module.add_function(wrap_pyfunction!(draft_curves, module)?)?;
    module.add_function(wrap_pyfunction!(estimate, module)?)?;
    Ok(())
}
