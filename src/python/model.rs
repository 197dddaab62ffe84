//! Reads the solver's inputs from the Python dataclasses of the same names.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::arrays::{Matrix, Vector, owned};
use crate::density::Path;
use crate::solver::Sample;
use crate::solver::adjusted::Curves;
use crate::solver::adjusted::spline::Knots;
use crate::solver::ladder::Ladder;
use crate::solver::model::Model;
use crate::solver::moments::Moment;
use crate::solver::newton::Limits;

/// Below this many samples a stage is over before a sleeping thread would wake.
pub fn useful_threads(threads: usize, samples: usize, indices: usize) -> usize {
    if samples >= if indices == 1 { 600 } else { 200 } { threads } else { 1 }
}

pub fn path(name: &str) -> PyResult<Path> {
    match name {
        "cheaper" => Ok(Path::Cheaper),
        "exact" => Ok(Path::Exact),
        "grid" => Ok(Path::Grid),
        _ => Err(PyValueError::new_err(format!("unknown path {name:?}"))),
    }
}

#[derive(FromPyObject)]
pub struct SampleArg<'py> {
    factors: Matrix<'py>,
    response: Vector<'py>,
    path: String,
}

impl SampleArg<'_> {
    pub fn view(&self) -> PyResult<Sample<'_>> {
        Ok(Sample {
            factors: self.factors.as_array(),
            response: self.response.as_array(),
            path: path(&self.path)?,
        })
    }
}

#[derive(FromPyObject)]
pub struct LadderArg {
    start: Vec<f64>,
    ratio: f64,
    lowest: f64,
    highest: f64,
}

impl From<LadderArg> for Ladder {
    fn from(LadderArg { start, ratio, lowest, highest }: LadderArg) -> Self {
        Self { start, ratio, lowest, highest }
    }
}

/// The tolerance and the most steps.
pub fn limits((tolerance, steps): (f64, usize)) -> Limits {
    Limits { tolerance, steps }
}

#[derive(FromPyObject)]
pub struct CurvesArg<'py> {
    ends: Matrix<'py>,
    segments: usize,
    coefficients: Matrix<'py>,
    penalties: Matrix<'py>,
}

impl From<CurvesArg<'_>> for Curves {
    fn from(curves: CurvesArg) -> Self {
        let ends = curves.ends.as_array().outer_iter().map(|row| (row[0], row[1])).collect();
        Self {
            knots: Knots { ends, segments: curves.segments },
            coefficients: owned(&curves.coefficients),
            penalties: owned(&curves.penalties),
        }
    }
}

#[derive(FromPyObject)]
pub struct ModelArg<'py> {
    kind: String,
    bandwidths: Vec<f64>,
    slices: usize,
    curves: Option<CurvesArg<'py>>,
    residuals: Option<Matrix<'py>>,
}

impl TryFrom<ModelArg<'_>> for Model {
    type Error = PyErr;

    fn try_from(
        ModelArg { kind, bandwidths, slices, curves, residuals }: ModelArg,
    ) -> PyResult<Self> {
        let moments = |moment| Ok(Self::Moments { moment, slices });
        match (kind.as_str(), curves.zip(residuals), bandwidths.as_slice()) {
            ("ranks", None, [_, _, ..]) => Ok(Self::Ranks(bandwidths)),
            ("paper", None, [_, _, ..]) => Ok(Self::Paper(bandwidths)),
            ("sfadr", None, [_, _, ..]) => Ok(Self::Sfadr(bandwidths)),
            ("adjusted", Some((curves, residuals)), &[bandwidth]) => Ok(Self::Adjusted {
                curves: Box::new(curves.into()),
                residuals: owned(&residuals),
                bandwidth,
            }),
            ("sir", ..) => moments(Moment::Sir),
            ("save", ..) => moments(Moment::Save),
            ("phd", ..) => moments(Moment::Phd),
            ("dr", ..) => moments(Moment::Directional),
            _ => Err(PyValueError::new_err(format!("the model {kind:?} is unknown or incomplete"))),
        }
    }
}
