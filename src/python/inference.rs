//! The association test, the effects' variances and the bootstrap's replicates, for Python.

use numpy::{IntoPyArray, PyReadonlyArray1};
use pyo3::prelude::*;

use super::arrays::{Matrix, NewMatrix, Vector};
use super::design::DesignArgs;
use super::records::{LimitsArg, ModelArg, SampleArg, useful_threads};
use super::run::run;
use crate::inference::association::Test;
use crate::inference::effects::{Fitted, variances};
use crate::inference::resample::Original;
use crate::inference::signs::SignFlips;
use crate::numeric::error::Result;
use crate::solver::model::Model;
use crate::stats::groups::Groups;

#[derive(IntoPyObject)]
pub struct RegressionRecord {
    rank: usize,
    explained: Vec<f64>,
    own: Vec<f64>,
    sums: [f64; 3],
    flips: Vec<SignFlipsRecord>,
    residual_flips: Vec<SignFlipsRecord>,
}

#[derive(IntoPyObject)]
pub struct SignFlipsRecord {
    observed: f64,
    own: f64,
    variance: f64,
    third_cumulant: f64,
}

impl From<SignFlips> for SignFlipsRecord {
    fn from(SignFlips { observed, own, variance, third_cumulant }: SignFlips) -> Self {
        Self { observed, own, variance, third_cumulant }
    }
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
    groups: Option<Groups>,
    threads: usize,
) -> PyResult<[RegressionRecord; 2]> {
    let test = Test {
        factors: &factors.as_array(),
        basis: &basis.as_array(),
        residual_scale: &residual_scale.as_array(),
        pairs: &pairs,
        scores: &scores.as_array(),
        with_shape,
        groups: groups.as_ref(),
    };
    let threads = useful_threads(threads, test.residual_scale.len() / 4, 1);
    Ok(run(py, threads, |context| test.run(context))?.map(|x| RegressionRecord {
        rank: x.rank,
        explained: x.explained,
        own: x.shape.own,
        sums: x.shape.sums,
        flips: x.flips.into_iter().map(Into::into).collect(),
        residual_flips: x.residual_flips.into_iter().map(Into::into).collect(),
    }))
}

/// The effects on each of the `subsets`, or None where the fit fails. The sample's factors are the
/// original indices.
#[pyfunction]
#[expect(clippy::too_many_arguments)]
pub fn replicates<'py>(
    py: Python<'py>,
    design: DesignArgs<'py>,
    loadings: Matrix<'py>,
    sample: SampleArg<'py>,
    model: ModelArg<'py>,
    shrinkage: Option<Vector<'py>>,
    subsets: Vec<PyReadonlyArray1<'py, i64>>,
    limits: LimitsArg,
    threads: usize,
) -> PyResult<Vec<Option<NewMatrix<'py>>>> {
    let (design, loadings, sample) = (design.view()?, loadings.as_array(), sample.view());
    let subsets: Vec<_> = subsets.iter().map(|rows| rows.as_array()).collect();
    let shrinkage = shrinkage.as_ref().map(|kept| kept.as_array());
    let model = Model::try_from(model)?;
    let original = Original {
        model: &model,
        response: sample.response,
        indices: &sample.factors,
        groups: sample.groups,
        prior: sample.prior,
        limits: limits.into(),
    };
    let effects = run(py, threads, |context| {
        let replicate = |k: usize| {
            let rows: Vec<usize> = subsets[k].iter().map(|&i| i as usize).collect();
            original.replicate(&design, &loadings, shrinkage, &rows, context.serial())
        };
        context.map(subsets.len(), replicate)?.into_iter().collect::<Result<Vec<_>>>()
    })?;
    Ok(effects.into_iter().map(|effects| effects.map(|a| a.into_pyarray(py))).collect())
}

#[derive(FromPyObject)]
pub struct FittedArg<'py> {
    factors: Matrix<'py>,
    loadings: Matrix<'py>,
    directions: Matrix<'py>,
    indices: Matrix<'py>,
    influence: Matrix<'py>,
}

#[pyfunction]
pub fn effect_variances<'py>(
    py: Python<'py>,
    design: DesignArgs<'py>,
    fitted: FittedArg<'py>,
    free: f64,
    groups: Option<Groups>,
    threads: usize,
) -> PyResult<NewMatrix<'py>> {
    let design = design.view()?;
    let fitted = Fitted {
        factors: &fitted.factors.as_array(),
        loadings: &fitted.loadings.as_array(),
        directions: &fitted.directions.as_array(),
        indices: &fitted.indices.as_array(),
        influence: &fitted.influence.as_array(),
    };
    let found = run(py, design.useful_threads(threads), |context| {
        variances(&design, &fitted, free, groups.as_ref(), context)
    })?;
    Ok(found.into_pyarray(py))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(regress_scores, module)?)?;
    module.add_function(wrap_pyfunction!(effect_variances, module)?)?;
    module.add_function(wrap_pyfunction!(replicates, module)?)?;
    Ok(())
}
