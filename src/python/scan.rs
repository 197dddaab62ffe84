//! The loops of a cis-eQTL scan, for Python.

use ndarray::{Array2, ArrayView2};
use numpy::{IntoPyArray, PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use super::run::run;
use crate::numeric::error::{Error, Result};
use crate::scan::dosages::shape;
use crate::scan::draws::{self, Directions, Variants, Window};
use crate::scan::evidence::evidence;
use crate::scan::families::{self, Blocks};
use crate::scan::products::{Rows, products};
use crate::scan::ranks::rank_scores;
use crate::scan::ties;

type Dosages<'py> = PyReadonlyArray2<'py, f32>;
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
pub enum RowsArg<'py> {
    Single(Dosages<'py>),
    Double(PyReadonlyArray2<'py, f64>),
}

impl RowsArg<'_> {
    fn view(&self) -> Result<Rows<'_>> {
        Ok(match self {
            Self::Single(rows) => Rows::Single(row_major(rows.as_array())?),
            Self::Double(rows) => Rows::Double(row_major(rows.as_array())?),
        })
    }
}

#[pyfunction]
pub fn row_products<'py>(
    py: Python<'py>,
    rows: RowsArg<'py>,
    vectors: PyReadonlyArray2<'py, f64>,
    squared: bool,
    threads: usize,
) -> PyResult<Matrix<'py>> {
    let (rows, vectors) = (rows.view()?, vectors.as_array());
    Ok(run(py, threads, |context| products(context, rows, &vectors, squared))?.into_pyarray(py))
}

#[derive(FromPyObject)]
pub struct BlocksRecord<'py> {
    members: PyReadonlyArray1<'py, usize>,
    sizes: PyReadonlyArray1<'py, usize>,
    matrices: Values<'py>,
}

#[pyfunction]
pub fn multiply_blocks<'py>(
    py: Python<'py>,
    rows: RowsArg<'py>,
    scales: Values<'py>,
    blocks: BlocksRecord<'py>,
    threads: usize,
) -> PyResult<Matrix<'py>> {
    let (rows, scales) = (rows.view()?, scales.as_slice()?);
    let blocks = Blocks {
        members: blocks.members.as_slice()?,
        sizes: blocks.sizes.as_slice()?,
        matrices: blocks.matrices.as_slice()?,
    };
    let out = run(py, threads, |context| families::multiply(context, rows, scales, &blocks))?;
    Ok(out.into_pyarray(py))
}

#[derive(IntoPyObject)]
pub struct EvidenceRecord<'py> {
    factors: Vector<'py>,
    offset: f64,
}

#[pyfunction]
pub fn bayes_factors<'py>(
    py: Python<'py>,
    correlations: Values<'py>,
    dimension: f64,
) -> PyResult<EvidenceRecord<'py>> {
    let correlations = correlations.as_slice()?;
    let found = run(py, 1, |_| Ok(evidence(correlations, dimension)))?;
    Ok(EvidenceRecord { factors: found.factors.into_pyarray(py), offset: found.offset })
}

/// Two rows: each variant's skewness, and its kurtosis.
#[pyfunction]
pub fn dosage_shapes<'py>(py: Python<'py>, dosages: Dosages<'py>) -> PyResult<Matrix<'py>> {
    let dosages = row_major(dosages.as_array())?;
    let shapes = run(py, 1, |_| {
        let mut shapes = Array2::zeros((2, dosages.nrows()));
        for (j, row) in dosages.rows().into_iter().enumerate() {
            [shapes[[0, j]], shapes[[1, j]]] = shape(row.to_slice().expect("row-major"));
        }
        Ok(shapes)
    })?;
    Ok(shapes.into_pyarray(py))
}

#[pyfunction]
pub fn normal_equivalents<'py>(
    py: Python<'py>,
    skewness: Values<'py>,
    correlations: Values<'py>,
    response: Values<'py>,
    dimension: f64,
) -> PyResult<Vector<'py>> {
    let skewness = skewness.as_slice()?;
    let (correlations, response) = (correlations.as_slice()?, response.as_slice()?);
    let found =
        run(py, 1, |_| Ok(ties::normal_equivalents(skewness, correlations, response, dimension)))?;
    Ok(found.into_pyarray(py))
}

#[derive(FromPyObject)]
pub struct VariantsRecord<'py> {
    dosages: Dosages<'py>,
    pos: PyReadonlyArray1<'py, i64>,
    scales: Values<'py>,
}

#[derive(FromPyObject)]
pub struct DirectionsRecord<'py> {
    bases: PyReadonlyArray2<'py, f64>,
    pulled: PyReadonlyArray2<'py, f64>,
    dimension: usize,
}

#[derive(FromPyObject)]
pub struct WindowRecord<'py> {
    first: usize,
    prior: Values<'py>,
}

#[derive(IntoPyObject)]
pub struct DrawsRecord<'py> {
    statistics: Bound<'py, PyArray2<f32>>,
    maxima: Bound<'py, PyArray2<f32>>,
}

#[pyfunction]
pub fn null_draws<'py>(
    py: Python<'py>,
    variants: VariantsRecord<'py>,
    directions: DirectionsRecord<'py>,
    windows: Vec<WindowRecord<'py>>,
    threads: usize,
) -> PyResult<DrawsRecord<'py>> {
    let variants = Variants {
        dosages: row_major(variants.dosages.as_array())?,
        positions: variants.pos.as_slice()?,
        keys: variants.scales.as_slice()?,
    };
    let windows = windows.iter().map(|w| Ok(Window { first: w.first, prior: w.prior.as_slice()? }));
    let windows = windows.collect::<PyResult<Vec<_>>>()?;
    let (bases, pulled) = (directions.bases.as_array(), directions.pulled.as_array());
    let dimension = directions.dimension;
    let found = run(py, threads, |context| {
        let directions = Directions::new(bases, pulled, dimension);
        draws::draw(context, &variants, &directions, &windows)
    })?;
    Ok(DrawsRecord {
        statistics: found.statistics.into_pyarray(py),
        maxima: found.maxima.into_pyarray(py),
    })
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(score_rows, module)?)?;
    module.add_function(wrap_pyfunction!(row_products, module)?)?;
    module.add_function(wrap_pyfunction!(multiply_blocks, module)?)?;
    module.add_function(wrap_pyfunction!(bayes_factors, module)?)?;
    module.add_function(wrap_pyfunction!(dosage_shapes, module)?)?;
    module.add_function(wrap_pyfunction!(normal_equivalents, module)?)?;
    module.add_function(wrap_pyfunction!(null_draws, module)?)?;
    module.add("NULL_BASES", draws::BASES)?;
    Ok(())
}
