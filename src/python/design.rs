//! Passes X and its design between Python and the core.

use ndarray::Array1;
use numpy::{IntoPyArray, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use super::arrays::{NewMatrix, NewVector};
use super::run::run;
use crate::design::{self, Columns, Data, Design};

/// An aligned array of a type that the core reads.
pub enum DataArg<'py> {
    F64(PyReadonlyArray2<'py, f64>),
    F32(PyReadonlyArray2<'py, f32>),
    I8(PyReadonlyArray2<'py, i8>),
}

impl<'py> FromPyObject<'_, 'py> for DataArg<'py> {
    type Error = PyErr;

    fn extract(x: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let wide = x.extract().map(Self::F64);
        Ok(wide.or_else(|_| x.extract().map(Self::F32)).or_else(|_| x.extract().map(Self::I8))?)
    }
}

impl DataArg<'_> {
    pub fn view(&self) -> Data<'_> {
        match self {
            Self::F64(x) => Data::F64(x.as_array()),
            Self::F32(x) => Data::F32(x.as_array()),
            Self::I8(x) => Data::I8(x.as_array()),
        }
    }
}

/// The fields of a Python `Design`.
#[derive(FromPyObject)]
pub struct DesignArgs<'py> {
    x: DataArg<'py>,
    mean: PyReadonlyArray1<'py, f64>,
    remainder: PyReadonlyArray1<'py, f64>,
    spread: PyReadonlyArray1<'py, f64>,
    deviation: PyReadonlyArray1<'py, f64>,
    explained: PyReadonlyArray2<'py, f64>,
    basis: PyReadonlyArray2<'py, f64>,
    scaled: bool,
}

impl DesignArgs<'_> {
    /// Makes no pass over X.
    pub fn view(&self) -> PyResult<Design<'_>> {
        let owned = |a: &PyReadonlyArray1<f64>| Array1::from(a.as_array().to_vec());
        let columns = Columns {
            mean: owned(&self.mean),
            remainder: owned(&self.remainder),
            spread: owned(&self.spread),
            deviation: owned(&self.deviation),
            explained: self.explained.as_array().to_owned(),
        };
        Ok(Design::from_parts(self.x.view(), columns, self.basis.as_array(), self.scaled)?)
    }
}

#[derive(IntoPyObject)]
pub struct ColumnsRecord<'py> {
    mean: NewVector<'py>,
    remainder: NewVector<'py>,
    spread: NewVector<'py>,
    deviation: NewVector<'py>,
    scale: NewVector<'py>,
    explained: NewMatrix<'py>,
}

#[pyfunction]
pub fn measure_design<'py>(
    py: Python<'py>,
    x: DataArg<'py>,
    name: &str,
    basis: PyReadonlyArray2<'py, f64>,
    scaled: bool,
    threads: usize,
) -> PyResult<ColumnsRecord<'py>> {
    let (x, basis) = (x.view(), basis.as_array());
    let threads = x.useful_threads(threads);
    let design = run(py, threads, |context| Design::new(x, name, basis, scaled, context))?;
    let Columns { mean, remainder, spread, deviation, explained } = design.columns().clone();
    Ok(ColumnsRecord {
        mean: mean.into_pyarray(py),
        remainder: remainder.into_pyarray(py),
        spread: spread.into_pyarray(py),
        deviation: deviation.into_pyarray(py),
        scale: design.scale().into_pyarray(py),
        explained: explained.into_pyarray(py),
    })
}

#[pyfunction]
pub fn centred_product<'py>(
    py: Python<'py>,
    x: DataArg<'py>,
    mean: PyReadonlyArray1<'py, f64>,
    remainder: PyReadonlyArray1<'py, f64>,
    weights: PyReadonlyArray2<'py, f64>,
    threads: usize,
) -> PyResult<NewMatrix<'py>> {
    let (x, weights) = (x.view(), weights.as_array());
    let (mean, remainder) = (mean.as_array().to_vec(), remainder.as_array().to_vec());
    let product = run(py, x.useful_threads(threads), |context| {
        design::centred_product(x, &mean, &remainder, &weights, context)
    })?;
    Ok(product.into_pyarray(py))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(measure_design, module)?)?;
    module.add_function(wrap_pyfunction!(centred_product, module)?)?;
    Ok(())
}
