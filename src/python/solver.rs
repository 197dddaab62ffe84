//! The stages of a fit, for Python.

use ndarray::Array2;
use numpy::IntoPyArray;
use pyo3::prelude::*;

use super::arrays::{Matrix, NewMatrix, Vector};
use super::design::DesignArgs;
use super::records::{
    BandwidthGridArg, BestRecord, LimitsArg, ModelArg, SampleArg, useful_threads,
};
use super::run::run;
use crate::inference::estimate as stage;
use crate::solver::adjusted::errors::KernelErrors;
use crate::solver::joint::Supervision;
use crate::solver::model::Model;
use crate::solver::starts::Multistart;
use crate::solver::{adjusted, ranks, slopes, starts};
use crate::stats::groups::Groups;

#[pyfunction]
#[expect(clippy::too_many_arguments)]
pub fn next_index<'py>(
    py: Python<'py>,
    sample: SampleArg<'py>,
    known: Matrix<'py>,
    bandwidths: Vec<f64>,
    slices: usize,
    climbs: usize,
    limits: LimitsArg,
    threads: usize,
) -> PyResult<MaximumRecord<'py>> {
    let (sample, known) = (sample.view(), known.as_array());
    let search = Multistart { slices, climbs, limits: limits.into() };
    let threads = useful_threads(threads, sample.response.len(), known.ncols() + 1);
    let top = run(py, threads, |context| {
        starts::next_index(sample, &known, &bandwidths, &search, context)
    })?;
    Ok(MaximumRecord { directions: top.point.into_pyarray(py), value: top.value })
}

#[derive(IntoPyObject)]
pub struct MaximumRecord<'py> {
    directions: NewMatrix<'py>,
    value: f64,
}

#[pyfunction]
pub fn solve<'py>(
    py: Python<'py>,
    sample: SampleArg<'py>,
    model: ModelArg<'py>,
    start: Matrix<'py>,
    limits: LimitsArg,
    threads: usize,
) -> PyResult<MaximumRecord<'py>> {
    let (sample, model, start) = (sample.view(), Model::try_from(model)?, start.as_array());
    let threads = useful_threads(threads, sample.response.len(), start.ncols());
    let top = run(py, threads, |context| model.solve(sample, &start, limits.into(), context))?;
    Ok(MaximumRecord { directions: top.point.chart.directions.into_pyarray(py), value: top.value })
}

#[pyfunction]
pub fn rank_bandwidths<'py>(
    py: Python<'py>,
    sample: SampleArg<'py>,
    directions: Matrix<'py>,
    grid: BandwidthGridArg,
    threads: usize,
) -> PyResult<BestRecord> {
    let (sample, directions, grid) = (sample.view(), directions.as_array(), grid.into());
    let threads = useful_threads(threads, sample.response.len(), directions.ncols());
    run(py, threads, |context| ranks::best_bandwidths(sample, &directions, &grid, context))
        .map(Into::into)
}

#[pyfunction]
pub fn error_bandwidth<'py>(
    py: Python<'py>,
    residuals: Vector<'py>,
    groups: Option<Groups>,
    grid: BandwidthGridArg,
    threads: usize,
) -> PyResult<BestRecord> {
    let (residuals, grid) = (residuals.as_array().to_owned(), grid.into());
    let threads = useful_threads(threads, residuals.len() / 2, 1);
    run(py, threads, |context| {
        KernelErrors::best_bandwidth(&residuals, &grid, groups.as_ref(), context)
    })
    .map(Into::into)
}

#[derive(IntoPyObject)]
pub struct DraftRecord<'py> {
    directions: NewMatrix<'py>,
    ends: NewMatrix<'py>,
    coefficients: NewMatrix<'py>,
    penalties: NewMatrix<'py>,
    residuals: NewMatrix<'py>,
    freedom: f64,
    log_spread: f64,
}

#[pyfunction]
pub fn draft_curves<'py>(
    py: Python<'py>,
    sample: SampleArg<'py>,
    start: Matrix<'py>,
    segments: usize,
    rounds: usize,
    threads: usize,
) -> PyResult<DraftRecord<'py>> {
    let (sample, start) = (sample.view(), start.as_array());
    let threads = useful_threads(threads, sample.response.len(), 1);
    let draft =
        run(py, threads, |context| adjusted::draft(sample, &start, segments, rounds, context))?;
    let ends: Vec<_> = draft.curves.knots.ends.iter().map(|&(low, high)| [low, high]).collect();
    Ok(DraftRecord {
        directions: draft.directions.into_pyarray(py),
        ends: Array2::from(ends).into_pyarray(py),
        coefficients: draft.curves.coefficients.into_pyarray(py),
        penalties: draft.curves.penalties.into_pyarray(py),
        residuals: draft.residuals.into_pyarray(py),
        freedom: draft.freedom,
        log_spread: draft.log_spread,
    })
}

#[derive(FromPyObject)]
pub struct PlanArg<'py> {
    model: ModelArg<'py>,
    start: Matrix<'py>,
    limits: LimitsArg,
    strength: f64,
    joint_limits: LimitsArg,
    folds: Vec<usize>,
}

#[derive(IntoPyObject)]
pub struct EstimateRecord<'py> {
    factors: NewMatrix<'py>,
    loadings: NewMatrix<'py>,
    directions: NewMatrix<'py>,
    indices: NewMatrix<'py>,
    effects: NewMatrix<'py>,
    influence: NewMatrix<'py>,
    coefficients: Option<NewMatrix<'py>>,
    converged: bool,
    settled: bool,
    steps: usize,
}

#[pyfunction]
pub fn estimate<'py>(
    py: Python<'py>,
    design: DesignArgs<'py>,
    loadings: Matrix<'py>,
    sample: SampleArg<'py>,
    plan: PlanArg<'py>,
    threads: usize,
) -> PyResult<EstimateRecord<'py>> {
    let (design, loadings, sample) = (design.view()?, loadings.as_array(), sample.view());
    let LimitsArg { tolerance, steps } = plan.joint_limits;
    let plan = stage::Plan {
        model: &Model::try_from(plan.model)?,
        start: &plan.start.as_array(),
        limits: plan.limits.into(),
        supervision: Supervision { strength: plan.strength, tolerance, steps },
        folds: &plan.folds,
    };
    let samples = sample.response.len() * plan.folds.len().clamp(1, 8);
    let threads =
        design.useful_threads(threads).max(useful_threads(threads, samples, plan.start.ncols()));
    let top =
        run(py, threads, |context| stage::estimate(&design, &loadings, sample, &plan, context))?;
    let stage::Estimate { fit, effects, influence, coefficients, settled } = top.point;
    Ok(EstimateRecord {
        factors: fit.factors.into_pyarray(py),
        loadings: fit.loadings.into_pyarray(py),
        directions: fit.directions.into_pyarray(py),
        indices: fit.indices.into_pyarray(py),
        effects: effects.into_pyarray(py),
        influence: influence.into_pyarray(py),
        coefficients: coefficients.map(|a| a.into_pyarray(py)),
        converged: top.converged,
        settled,
        steps: top.steps,
    })
}

#[pyfunction]
fn steepest_directions<'py>(
    py: Python<'py>,
    factors: Matrix<'py>,
    response: Vector<'py>,
) -> PyResult<NewMatrix<'py>> {
    let (factors, response) = (factors.as_array(), response.as_array());
    Ok(run(py, 1, |_| slopes::steepest(&factors, &response))?.into_pyarray(py))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(next_index, module)?)?;
    module.add_function(wrap_pyfunction!(solve, module)?)?;
    module.add_function(wrap_pyfunction!(rank_bandwidths, module)?)?;
    module.add_function(wrap_pyfunction!(error_bandwidth, module)?)?;
    module.add_function(wrap_pyfunction!(draft_curves, module)?)?;
    module.add_function(wrap_pyfunction!(estimate, module)?)?;
    module.add_function(wrap_pyfunction!(steepest_directions, module)?)?;
    Ok(())
}
