//! The solver's inputs, from the classes of `_base/records.py`.

use numpy::PyReadonlyArray1;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::arrays::{Matrix, Vector, owned};
use crate::numeric::error::Error;
use crate::solver::Sample;
use crate::solver::adjusted::Curves;
use crate::solver::adjusted::knots::Knots;
use crate::solver::bandwidths::{BandwidthGrid, Best};
use crate::solver::model::Model;
use crate::solver::moments::Moment;
use crate::solver::newton::Limits;
use crate::solver::prior::Prior;
use crate::stats::groups::Groups;

/// Below this many samples a stage is over before a sleeping thread would wake.
pub fn useful_threads(threads: usize, samples: usize, indices: usize) -> usize {
    if samples >= if indices == 1 { 600 } else { 200 } { threads } else { 1 }
}

/// From each sample's label, a whole number below their count.
impl<'py> FromPyObject<'_, 'py> for Groups {
    type Error = PyErr;

    fn extract(labels: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let labels: PyReadonlyArray1<i64> = labels.extract()?;
        let labels = labels.as_array();
        if !labels.iter().all(|label| (0..labels.len() as i64).contains(label)) {
            return Err(Error::Internal("a group's label is out of range".into()).into());
        }
        Ok(Self::new(labels.iter().map(|&label| label as usize).collect()))
    }
}

#[derive(FromPyObject)]
pub struct SampleArg<'py> {
    factors: Matrix<'py>,
    response: Vector<'py>,
    groups: Option<Groups>,
    precisions: Option<Vector<'py>>,
}

impl SampleArg<'_> {
    pub fn view(&self) -> Sample<'_> {
        Sample {
            factors: self.factors.as_array(),
            response: self.response.as_array(),
            groups: self.groups.as_ref(),
            prior: Prior(self.precisions.as_ref().map(|precisions| precisions.as_array())),
        }
    }
}

#[derive(FromPyObject)]
pub struct BandwidthGridArg {
    start: Vec<f64>,
    ratio: f64,
    lowest: f64,
    highest: f64,
}

impl From<BandwidthGridArg> for BandwidthGrid {
    fn from(BandwidthGridArg { start, ratio, lowest, highest }: BandwidthGridArg) -> Self {
        Self { start, ratio, lowest, highest }
    }
}

#[derive(FromPyObject)]
pub struct LimitsArg {
    pub tolerance: f64,
    pub steps: usize,
}

impl From<LimitsArg> for Limits {
    fn from(LimitsArg { tolerance, steps }: LimitsArg) -> Self {
        Self { tolerance, steps }
    }
}

#[derive(IntoPyObject)]
pub struct BestRecord {
    best: Vec<f64>,
    value: f64,
    tried: Vec<Vec<f64>>,
}

impl From<Best> for BestRecord {
    fn from(Best { bandwidths, value, tried }: Best) -> Self {
        Self { best: bandwidths, value, tried }
    }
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
            ("sfadr", None, [_, _, ..]) => Ok(Self::Sfadr(bandwidths, None)),
            ("adjusted" | "scores", Some((curves, residuals)), &[bandwidth]) => {
                Ok(Self::Adjusted {
                    curves: Box::new(curves.into()),
                    residuals: owned(&residuals),
                    bandwidth,
                })
            }
            ("sir", ..) => moments(Moment::Sir),
            ("save", ..) => moments(Moment::Save),
            ("phd", ..) => moments(Moment::Phd),
            ("dr", ..) => moments(Moment::Directional),
            _ => Err(PyValueError::new_err(format!("the model {kind:?} is unknown or incomplete"))),
        }
    }
}
