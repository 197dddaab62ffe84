//! Clustering, for Python.

use numpy::{IntoPyArray, PyArray1, PyArray2, PyReadonlyArray2, PyReadonlyArray3};
use pyo3::prelude::*;

use super::records::LimitsArg;
use super::run::run;
use crate::numeric::error::Result;
use crate::stats::k_means::{Points, Stop};

#[derive(IntoPyObject)]
pub struct ClusteringRecord<'py> {
    count: usize,
    davies_bouldin: f64,
    labels: Bound<'py, PyArray1<u32>>,
    centres: Bound<'py, PyArray2<f64>>,
}

/// A clustering for each count that the points allow. `draws` has a matrix for each start.
#[pyfunction]
pub fn k_means<'py>(
    py: Python<'py>,
    points: PyReadonlyArray2<'py, f64>,
    counts: Vec<usize>,
    draws: PyReadonlyArray3<'py, f64>,
    limits: [LimitsArg; 2],
    threads: usize,
) -> PyResult<Vec<ClusteringRecord<'py>>> {
    let (points, draws) = (points.as_array(), draws.as_array());
    let limits = limits.map(|x| Stop { share: x.tolerance, steps: x.steps });
    let found = run(py, threads, |context| {
        let points = Points::new(&points);
        let spread = |draws| points.spread_centres(draws, context);
        let starts = context.map_items(draws.outer_iter().collect(), spread)?;
        let starts = starts.into_iter().collect::<Result<Vec<_>>>()?;
        let found = context.map_items(counts, |k| {
            let best = points.best_of(&starts, k, limits, context)?;
            Ok(best.map(|best| (k, points.davies_bouldin(&best), best)))
        })?;
        found.into_iter().collect::<Result<Vec<_>>>()
    })?;
    let whole = found.into_iter().flatten().filter(|(_, index, _)| index.is_finite());
    Ok(whole
        .map(|(k, i, c)| ClusteringRecord {
            count: k,
            davies_bouldin: i,
            labels: c.labels.into_pyarray(py),
            centres: c.centres.into_pyarray(py),
        })
        .collect())
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(k_means, module)?)?;
    Ok(())
}
