//! Sums for the test of whether residuals depend on what the factors leave of X.
//!
//! The squared length of the residuals' product with that remainder is s'Ms, at s = 1, where s
//! holds a sign for each group of samples. Random signs show its distribution under the null.

use ndarray::{Array1, Array2, ArrayRef1, ArrayRef2, Axis, azip, s};

use crate::design::Design;
use crate::numeric::error::Result;
use crate::numeric::linalg::product;
use crate::numeric::parallel::Context;
use crate::stats::adjustment::remove;

pub struct Test<'a> {
    /// The covariates and the factors, as orthonormal columns.
    pub known: &'a ArrayRef2<f64>,
    pub scores: &'a ArrayRef1<f64>,
    pub groups: &'a [usize],
    /// One row for each group. The first column is ones, and the others are the draws.
    pub signs: &'a ArrayRef2<f64>,
    /// The squared length of each column of the remainder.
    pub lengths: &'a ArrayRef1<f64>,
}

pub struct Sums {
    /// s'Ms, less its mean over the draws.
    pub excess: f64,
    /// Estimates of the traces of M² and M⁴, with M's diagonal left out: no sign can change that.
    pub squares: f64,
    pub fourths: f64,
    /// The largest squared partial correlation with a column; and the mean one over the draws.
    pub largest: f64,
    pub usual: f64,
}

impl Test<'_> {
    /// `None` if the scores are a line in what is known.
    pub fn sums(&self, design: &Design, context: Context) -> Result<Option<Sums>> {
        let (n, width) = (self.scores.len(), self.signs.ncols());
        let mut scores = self.scores.to_owned().insert_axis(Axis(1));
        remove(self.known, &mut scores);
        let length = scores.pow2().sum().sqrt();
        if length < 1e-6 {
            return Ok(None);
        }
        scores /= length;
        let signed = |(i, k)| scores[[i, 0]] * self.signs[[self.groups[i], k]];
        let mut draws = Array2::from_shape_fn((n, width), signed);
        remove(self.known, &mut draws);
        // The scores lose nothing to that, so neither may the draws.
        let gains = draws.pow2().sum_axis(Axis(0)).mapv(|x| x.max(1e-12).sqrt().recip());
        draws *= &gains;
        // Being free of the factors, their products with X are those with its remainder.
        let products = design.transposed_times(&draws, context)?;
        let mut images = design.times(&products, context)?;
        remove(self.known, &mut images);
        // The mean eigenvalue is the same for any signs, and would swamp the variance.
        images.scaled_add(-self.lengths.sum() / (n - 1 - self.known.ncols()) as f64, &draws);

        // Each group's term of s'Ms.
        let mut terms = Array2::<f64>::zeros(self.signs.dim());
        for ((i, k), image) in images.indexed_iter() {
            terms[[self.groups[i], k]] += image * signed((i, k)) * gains[k];
        }
        let (observed, mut varying) = (terms.column(0).sum(), terms.slice_mut(s![.., 1..]));
        let count = (width - 1) as f64;
        let diagonal = varying.sum_axis(Axis(1)) / count;
        varying -= &diagonal.view().insert_axis(Axis(1));
        varying *= &self.signs.slice(s![.., 1..]);
        let inner = product(&varying.t(), &varying);

        let inverse: Array1<f64> = self.lengths.mapv(|x| if x > 0.0 { x.recip() } else { 0.0 });
        let (mut largest, mut total) = (0.0f64, 0.0);
        azip!((row in products.rows(), &inverse in &inverse) {
            largest = largest.max(row[0] * row[0] * inverse);
            total += row.iter().skip(1).map(|x| x * x).sum::<f64>() * inverse;
        });
        Ok(Some(Sums {
            excess: observed - diagonal.sum(),
            squares: inner.diag().sum() / (count - 1.0),
            fourths: (inner.pow2().sum() - inner.diag().pow2().sum()) / (count * (count - 1.0)),
            largest,
            usual: total / count / inverse.iter().filter(|x| **x > 0.0).count() as f64,
        }))
    }
}
