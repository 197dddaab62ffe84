//! Passes X and its design between Python and the core.

use ndarray::Array1;
use numpy::{IntoPyArray, PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use super::run::run;
use crate::factors::{self, Columns, Data, Design};

type Vector<'py> = Bound<'py, PyArray1<f64>>;
type Matrix<'py> = Bound<'py, PyArray2<f64>>;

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

/// The mean, remainder, spread, deviation and scale of each column, and what the basis explains.
#[pyfunction]
pub fn measure_columns<'py>(
    py: Python<'py>,
    x: DataArg<'py>,
    name: &str,
    basis: PyReadonlyArray2<'py, f64>,
    scaled: bool,
    threads: usize,
) -> PyResult<([Vector<'py>; 5], Matrix<'py>)> {
    let (x, basis) = (x.view(), basis.as_array());
    let threads = x.useful_threads(threads);
    let design = run(py, threads, |context| Design::new(x, name, basis, scaled, context))?;
    let Columns { mean, remainder, spread, deviation, explained } = design.columns().clone();
    let vectors = [mean, remainder, spread, deviation, design.scale()];
    Ok((vectors.map(|a| a.into_pyarray(py)), explained.into_pyarray(py)))
}

#[pyfunction]
pub fn centred_product<'py>(
    py: Python<'py>,
    x: DataArg<'py>,
    mean: PyReadonlyArray1<'py, f64>,
    remainder: PyReadonlyArray1<'py, f64>,
    weights: PyReadonlyArray2<'py, f64>,
    threads: usize,
) -> PyResult<Matrix<'py>> {
    let (x, weights) = (x.view(), weights.as_array());
    let (mean, remainder) = (mean.as_array().to_vec(), remainder.as_array().to_vec());
    let product = run(py, x.useful_threads(threads), |context| {
        factors::centred_product(x, &mean, &remainder, &weights, context)
    })?;
    Ok(product.into_pyarray(py))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(measure_columns, module)?)?;
    module.add_function(wrap_pyfunction!(centred_product, module)?)?;
    Ok(())
}
