//! The loops of a cis-eQTL scan, for Python.

use ndarray::{Array2, ArrayView2, Axis};
use numpy::{IntoPyArray, PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use super::run::run;
use crate::numeric::error::{Error, Result};
use crate::scan::adjust::{Basis, rank_scores};
use crate::scan::gene;
use crate::scan::region::{Gene, Region, Settings};
use crate::scan::weights::{self, Model, Training};

type Values<'py> = PyReadonlyArray1<'py, f64>;
type Vector<'py> = Bound<'py, PyArray1<f64>>;
type Matrix<'py> = Bound<'py, PyArray2<f64>>;

fn row_major<T>(array: ArrayView2<'_, T>) -> Result<ArrayView2<'_, T>> {
    let refused = || Error::Input("the array must be in row-major order".into());
    array.is_standard_layout().then_some(array).ok_or_else(refused)
}

#[pyfunction]
pub fn score_rows<'py>(
    py: Python<'py>,
    values: PyReadonlyArray2<'py, f64>,
    table: Values<'py>,
) -> PyResult<Matrix<'py>> {
    let (values, table) = (values.as_array(), table.as_slice()?);
    let scores = run(py, 1, |_| {
        let mut scores = Array2::zeros(values.raw_dim());
        for (mut scores, row) in scores.rows_mut().into_iter().zip(values.rows()) {
            scores.assign(&rank_scores(&row, table));
        }
        Ok(scores)
    })?;
    Ok(scores.into_pyarray(py))
}

#[derive(FromPyObject)]
pub struct VariantsRecord<'py> {
    dosages: PyReadonlyArray2<'py, f32>,
    scales: Values<'py>,
}

#[derive(FromPyObject)]
pub struct GeneRecord<'py> {
    raw: Values<'py>,
    response: Values<'py>,
    windows: Vec<(usize, usize)>,
    prior: Values<'py>,
    seed: Option<u64>,
}

#[derive(FromPyObject)]
pub struct SettingsRecord {
    factors: usize,
    factor_variants: usize,
    permutations: usize,
}

#[derive(IntoPyObject)]
pub enum Tested<'py> {
    Done { correlations: Vector<'py>, length: f64, parts: Vector<'py>, pvalue: f64, spread: f64 },
    Failed(String),
}

/// For each gene the fields of its `Outcome`, or the reason why it has none.
#[pyfunction]
pub fn test_genes<'py>(
    py: Python<'py>,
    variants: VariantsRecord<'py>,
    basis: PyReadonlyArray2<'py, f64>,
    score_table: Values<'py>,
    genes: Vec<GeneRecord<'py>>,
    settings: SettingsRecord,
    threads: usize,
) -> PyResult<Vec<Tested<'py>>> {
    let basis = row_major(basis.as_array())?;
    let region = Region {
        dosages: row_major(variants.dosages.as_array())?,
        scales: variants.scales.as_slice()?,
        basis: Basis(basis),
        leverage: basis.pow2().sum_axis(Axis(0)),
        score_table: score_table.as_slice()?,
    };
    let genes = genes.iter().map(|gene| Gene {
        raw: gene.raw.as_array(),
        response: gene.response.as_array(),
        windows: gene.windows.iter().map(|&(first, end)| first..end).collect(),
        prior: gene.prior.as_array(),
        seed: gene.seed,
    });
    let genes: Vec<Gene> = genes.collect();
    let SettingsRecord { factors, factor_variants, permutations } = settings;
    let settings = Settings { factors, factor_variants, permutations };
    let outcomes =
        run(py, threads, |context| gene::test_genes(context, &region, &genes, &settings))?;
    let convert = |outcome: Result<gene::Outcome>| match outcome {
        Ok(found) => Ok(Tested::Done {
            correlations: found.correlations.into_pyarray(py),
            length: found.length,
            parts: found.parts.into_pyarray(py),
            pvalue: found.pvalue,
            spread: found.spread,
        }),
        Err(Error::Input(cause) | Error::Numerical(cause)) => Ok(Tested::Failed(cause)),
        Err(error) => Err(error.into()),
    };
    outcomes.into_iter().map(convert).collect()
}

/// `variants` are the dosages, scales and prior; `training` the samples, basis and response.
#[pyfunction]
pub fn train_weights<'py>(
    py: Python<'py>,
    variants: (PyReadonlyArray2<'py, f32>, Values<'py>, Values<'py>),
    training: (PyReadonlyArray1<'py, usize>, PyReadonlyArray2<'py, f64>, Values<'py>),
    model: (usize, usize, usize, Vec<(f64, f64)>),
) -> PyResult<(Bound<'py, PyArray1<usize>>, Vector<'py>, Vector<'py>)> {
    let data = Training {
        dosages: row_major(variants.0.as_array())?,
        scales: variants.1.as_array(),
        prior: variants.2.as_array(),
        samples: training.0.as_slice()?,
        basis: Basis(training.1.as_array()),
        response: training.2.as_array(),
    };
    let (candidates, effects, sweeps, sizes) = model;
    let model = Model { candidates, effects, sweeps, sizes };
    let (chosen, weights, standard) = run(py, 1, |_| Ok(weights::train(&data, &model)))?;
    Ok((chosen.into_pyarray(py), weights.into_pyarray(py), standard.into_pyarray(py)))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(score_rows, module)?)?;
    module.add_function(wrap_pyfunction!(test_genes, module)?)?;
    module.add_function(wrap_pyfunction!(train_weights, module)?)?;
    Ok(())
}
