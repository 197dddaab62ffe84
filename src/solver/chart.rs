//! Coordinates round a set of orthonormal directions: β(θ) is β + Cθ', made orthonormal again.

use ndarray::{Array1, Array2, ArrayRef1, ArrayRef2, s};

use super::newton::Expansion;
use crate::numeric::error::Result;
use crate::numeric::linalg::{complement, orthonormalize, product};

#[derive(Clone)]
pub struct Chart {
    /// β, q × d.
    pub directions: Array2<f64>,
    /// C, q × (q − d).
    pub complement: Array2<f64>,
}

impl Chart {
    pub fn new(directions: &ArrayRef2<f64>) -> Result<Self> {
        let directions = orthonormalize(directions)?;
        Ok(Self { complement: complement(&directions), directions })
    }

    /// The length of θ, which is ordered by index, then by column of C.
    pub fn parameters(&self) -> usize {
        self.directions.ncols() * self.complement.ncols()
    }

    pub fn indices(&self, factors: &ArrayRef2<f64>) -> Array2<f64> {
        product(&self.directions.t(), factors)
    }

    pub fn across(&self, factors: &ArrayRef2<f64>) -> Array2<f64> {
        product(&self.complement.t(), factors)
    }

    /// Takes θ to the entries of Cθ', index by index.
    pub fn lift(&self) -> Array2<f64> {
        let ((q, d), m) = (self.directions.dim(), self.complement.ncols());
        let mut lift = Array2::zeros((d * q, d * m));
        for a in 0..d {
            lift.slice_mut(s![a * q..(a + 1) * q, a * m..(a + 1) * m]).assign(&self.complement);
        }
        lift
    }

    /// Cθ', from the leading entries of `step`.
    pub fn tangent(&self, step: &ArrayRef1<f64>) -> Array2<f64> {
        let (d, m) = (self.directions.ncols(), self.complement.ncols());
        product(&self.complement, &Array2::from_shape_fn((m, d), |(k, a)| step[a * m + k]))
    }

    pub fn moved(&self, step: &ArrayRef1<f64>) -> Result<Self> {
        Self::new(&(self.tangent(step) + &self.directions))
    }
}

/// Σ_i scores_i ⊗ across_i.
pub fn gradient(scores: &ArrayRef2<f64>, across: &ArrayRef2<f64>) -> Array1<f64> {
    product(scores, &across.t()).into_iter().collect()
}

/// Adds the curvature of the chart itself, since β(θ) = β + Cθ' − βθθ'/2 + ….
///
/// `score_moments` is Σ_i scores_i v_i', d × d.
pub fn add_curvature(expansion: &mut Expansion, score_moments: &ArrayRef2<f64>) {
    let m = expansion.angles / score_moments.nrows();
    for ((a, b), value) in score_moments.indexed_iter() {
        (0..m).for_each(|k| expansion.curvature[[a * m + k, b * m + k]] += value);
    }
}

/// The sine of the angles between two subspaces, as a root sum of squares.
pub fn distance(a: &ArrayRef2<f64>, b: &ArrayRef2<f64>) -> f64 {
    (a.ncols() as f64 - product(&a.t(), b).pow2().sum()).max(0.0).sqrt()
}
