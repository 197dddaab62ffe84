//! Each sample's influence on the directions: J⁻¹ψ_i, with J the curvature and ψ_i its score.

use ndarray::{Array1, Array2, ArrayRef2, ArrayRef3, Axis, azip, s};

use super::chart::Chart;
use super::newton::Expansion;
use crate::numeric::error::{Error, Result};
use crate::numeric::linalg::product;

const MOST_LEVERAGE: f64 = 0.7;

pub struct Influence {
    /// Row a·q + k, column i: what sample i adds to the error of β_ka.
    pub parts: Array2<f64>,
    /// The Newton step in θ for each unit of gradient in θ.
    pub inverse_curvature: Array2<f64>,
}

/// The rows of J⁻¹ that belong to θ. Away from a maximum, J is damped until it has an inverse.
pub fn inverse_rows(expansion: &Expansion) -> Result<Array2<f64>> {
    let mut dampings = std::iter::once(0.0).chain((0..20).map(|k| 1e-3 * 4f64.powi(k)));
    let curvature = dampings
        .find_map(|damping| expansion.damped(damping))
        .ok_or_else(|| Error::Numerical("the likelihood's curvature is not finite".into()))?;
    let identity = Array2::eye(expansion.gradient.len());
    Ok(curvature.solve(&identity.slice(s![.., ..expansion.angles])).reversed_axes())
}

impl Influence {
    /// From the influences on θ.
    pub fn new(chart: &Chart, parts: &ArrayRef2<f64>, inverse_curvature: Array2<f64>) -> Self {
        Self { parts: product(&chart.lift(), parts), inverse_curvature }
    }

    /// Undoes each sample's pull on its own score, which would make the errors look too small.
    ///
    /// `curvatures` holds the second derivatives of the likelihood in each sample's own indices.
    pub fn without_leverage(
        mut self,
        across: &ArrayRef2<f64>,
        curvatures: &ArrayRef3<f64>,
    ) -> Self {
        let (d, m) = (curvatures.dim().0, across.nrows());
        let mut leverage = Array1::<f64>::zeros(across.ncols());
        for (a, b) in (0..d).flat_map(|a| (0..d).map(move |b| (a, b))) {
            let block = self.inverse_curvature.slice(s![a * m..(a + 1) * m, b * m..(b + 1) * m]);
            let spread = (product(&block, across) * across.view()).sum_axis(Axis(0));
            azip!((h in &mut leverage, &x in &spread, &curvature in curvatures.slice(s![a, b, ..])) *h -= x * curvature);
        }
        self.parts /= &leverage.mapv(|h| 1.0 - h.clamp(0.0, MOST_LEVERAGE));
        self
    }
}
