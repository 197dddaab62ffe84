//! The association test and the bootstrap's replicates, for Python.

use numpy::{IntoPyArray, PyReadonlyArray2};
use pyo3::prelude::*;

use super::arrays::{Matrix, NewMatrix, Vector};
use super::design::DesignArgs;
use super::records::{LimitsArg, ModelArg, SampleArg, useful_threads};
use super::run::run;
use crate::inference::association::Test;
use crate::inference::resample::Original;
use crate::numeric::error::Result;
use crate::solver::model::Model;

#[derive(IntoPyObject)]
pub struct RegressionRecord {
    rank: usize,
    explained: Vec<f64>,
    own: Vec<f64>,
    sums: [f64; 3],
}

/// On the factors, and then on their products.
#[pyfunction]
#[expect(clippy::too_many_arguments)]
pub fn regress_scores<'py>(
    py: Python<'py>,
    factors: Matrix<'py>,
    basis: Matrix<'py>,
    residual_scale: Vector<'py>,
    pairs: Vec<(usize, usize)>,
    scores: Matrix<'py>,
    with_shape: bool,
    threads: usize,
) -> PyResult<[RegressionRecord; 2]> {
    let test = Test {
        factors: &factors.as_array(),
        basis: &basis.as_array(),
        residual_scale: &residual_scale.as_array(),
        pairs: &pairs,
        scores: &scores.as_array(),
        with_shape,
    };
    let threads = useful_threads(threads, test.residual_scale.len() / 4, 1);
    Ok(run(py, threads, |context| test.run(context))?.map(|x| RegressionRecord {
        rank: x.rank,
        explained: x.explained,
        own: x.shape.own,
        sums: x.shape.sums,
    }))
}

/// The effects on each row of `subsets`, or None where the fit fails. The sample's factors are the
/// original indices.
#[pyfunction]
#[expect(clippy::too_many_arguments)]
pub fn replicates<'py>(
    py: Python<'py>,
    design: DesignArgs<'py>,
    loadings: Matrix<'py>,
    sample: SampleArg<'py>,
    model: ModelArg<'py>,
    subsets: PyReadonlyArray2<'py, i64>,
    limits: LimitsArg,
    threads: usize,
) -> PyResult<Vec<Option<NewMatrix<'py>>>> {
    let (design, loadings, sample, subsets) =
        (design.view()?, loadings.as_array(), sample.view(), subsets.as_array());
    let model = Model::try_from(model)?;
    let original = Original {
        model: &model,
        response: sample.response,
        indices: &sample.factors,
        limits: limits.into(),
    };
    let effects = run(py, threads, |context| {
        let replicate = |k: usize| {
            let rows: Vec<usize> = subsets.row(k).iter().map(|&i| i as usize).collect();
            original.replicate(&design, &loadings, &rows, context.serial())
        };
        context.map(subsets.nrows(), replicate)?.into_iter().collect::<Result<Vec<_>>>()
    })?;
    Ok(effects.into_iter().map(|effects| effects.map(|a| a.into_pyarray(py))).collect())
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(regress_scores, module)?)?;
    module.add_function(wrap_pyfunction!(replicates, module)?)?;
    Ok(())
}
