//! Genotypes, for Python.

mod vcf;

use ndarray::{Array1, ArrayView1};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use super::run::run;
use crate::scan::dosages::{self, Common, Summary};

type Vector<'py> = Bound<'py, PyArray1<f64>>;

/// The fields of [`Summary`], for each variant.
#[derive(IntoPyObject)]
pub struct Summaries<'py> {
    called: Vector<'py>,
    sum: Vector<'py>,
    squares: Vector<'py>,
    range: Vector<'py>,
    with_alt: Vector<'py>,
    with_ref: Vector<'py>,
    sum_with_alt: Vector<'py>,
}

#[pyfunction]
pub fn summarize_dosages<'py>(
    py: Python<'py>,
    dosages: PyReadonlyArray2<'py, f32>,
    threads: usize,
) -> PyResult<Summaries<'py>> {
    let dosages = dosages.as_array();
    let found = run(py, threads, |context| {
        dosages::summarize(context, dosages.as_standard_layout().view())
    })?;
    let each =
        |field: fn(&Summary) -> f64| Array1::from_iter(found.iter().map(field)).into_pyarray(py);
    Ok(Summaries {
        called: each(|x| x.called),
        sum: each(|x| x.sum),
        squares: each(|x| x.squares),
        range: each(|x| x.range),
        with_alt: each(|x| x.with_alt),
        with_ref: each(|x| x.with_ref),
        sum_with_alt: each(|x| x.sum_with_alt),
    })
}

#[derive(FromPyObject)]
struct CommonArgs {
    maf: f64,
    call_rate: f64,
    range: f64,
}

impl From<CommonArgs> for Common {
    fn from(CommonArgs { maf, call_rate, range }: CommonArgs) -> Self {
        Self { maf, call_rate, range }
    }
}

#[pyfunction]
fn are_common<'py>(
    py: Python<'py>,
    dosages: PyReadonlyArray2<'py, f32>,
    common: CommonArgs,
) -> PyResult<Bound<'py, PyArray1<bool>>> {
    let (dosages, common) = (dosages.as_array(), Common::from(common));
    let flags = run(py, 1, |_| {
        let rows = dosages.as_standard_layout();
        let holds = |row: ArrayView1<f32>| common.holds(row.as_slice().expect("row-major"));
        Ok(Array1::from_iter(rows.rows().into_iter().map(holds)))
    })?;
    Ok(flags.into_pyarray(py))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(summarize_dosages, module)?)?;
    module.add_function(wrap_pyfunction!(are_common, module)?)?;
    module.add_class::<vcf::VcfFile>()
}
