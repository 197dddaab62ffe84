//! A normal prior on the directions, which shrinks their entries for weak factors.

use ndarray::{ArrayRef2, ArrayView1, Axis, s};

use super::chart::{self, Chart};
use super::newton::Expansion;
use crate::numeric::linalg::{add_product, product};

/// One precision for each factor, or none for a flat prior.
#[derive(Clone, Copy)]
pub struct Prior<'a>(pub Option<ArrayView1<'a, f64>>);

impl Prior<'_> {
    /// The same for a shorter time; ndarray's views do not shorten by themselves.
    pub fn reborrow(&self) -> Prior<'_> {
        Prior(self.0.as_ref().map(|precisions| precisions.view()))
    }

    pub fn log_density(&self, directions: &ArrayRef2<f64>) -> f64 {
        self.0.map_or(0.0, |precisions| -0.5 * precisions.dot(&directions.pow2()).sum())
    }

    pub fn add_to(&self, expansion: &mut Expansion, chart: &Chart) {
        let Some(precisions) = self.0 else { return };
        let (beta, across) = (&chart.directions, &chart.complement);
        let precisions = precisions.insert_axis(Axis(1));
        let (slopes, weighted, m) = (-(beta * &precisions), across * &precisions, across.ncols());
        expansion.value += self.log_density(beta);
        let mut gradient = expansion.gradient.slice_mut(s![..expansion.angles]);
        gradient += &chart::gradient(&slopes.t(), &across.t());
        for own in (0..beta.ncols()).map(|a| a * m..(a + 1) * m) {
            let mut block = expansion.curvature.slice_mut(s![own.clone(), own]);
            add_product(&mut block, 1.0, &across.t(), &weighted);
        }
        chart::add_curvature(expansion, &product(&slopes.t(), beta));
    }
}
