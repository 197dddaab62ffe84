//! The distribution of ‖Σ_g ±u_g‖² under random signs, which needs only that the u_g be independent.

use ndarray::{Array2, ArrayRef2, Axis};

use crate::numeric::linalg::product;
use crate::numeric::vectors::{times_each_row, turned};

/// Of Σ u_g'u_h over g ≠ h, whose mean is zero.
#[derive(Clone, Copy)]
pub struct SignFlips {
    pub observed: f64,
    /// Σ u_g'u_g, which no sign changes.
    pub own: f64,
    pub variance: f64,
    pub third_cumulant: f64,
}

impl SignFlips {
    /// The u_g are the rows of `parts`.
    pub fn new(parts: &ArrayRef2<f64>) -> Self {
        let (total, squares) = (parts.sum_axis(Axis(0)), parts.map_axis(Axis(1), |u| u.dot(&u)));
        let (observed, own) = (total.dot(&total) - squares.sum(), squares.sum());
        // With K = UU' less its diagonal, the cumulants are 2 tr K² and 8 tr K³.
        let inner = |a: &Array2<f64>, b: &Array2<f64>| a.flatten().dot(&b.flatten());
        let (second, third) = if parts.nrows() <= parts.ncols() {
            let mut k = product(parts, &parts.t());
            k.diag_mut().fill(0.0);
            (inner(&k, &k), inner(&product(&k, &k), &k))
        } else {
            let columns = turned(parts);
            let gram = product(&columns, parts);
            let weighted = product(&times_each_row(&columns, &squares), parts);
            let cubes = inner(&product(&gram, &gram), &gram) - 3.0 * inner(&weighted, &gram);
            (inner(&gram, &gram) - squares.dot(&squares), cubes + 2.0 * squares.powi(3).sum())
        };
        Self { observed, own, variance: 2.0 * second, third_cumulant: 8.0 * third }
    }
}

#[cfg(test)]
mod tests {
    use ndarray::Array1;

    use super::*;

    #[test]
    fn the_cumulants_are_those_of_every_choice_of_signs() {
        [3, 9].into_iter().for_each(check);
    }

    fn check(k: usize) {
        let parts = Array2::from_shape_fn((k, 7), |(k, g)| ((g * g + 5 * k * g + k) as f64).sin());
        let found = SignFlips::new(&parts.t());
        let values = Array1::from_shape_fn(128, |bits| {
            let signs = Array1::from_shape_fn(7, |g| if bits >> g & 1 == 1 { -1.0 } else { 1.0 });
            parts.dot(&signs).pow2().sum() - found.own
        });
        assert!((values[0] - found.observed).abs() < 1e-12 && values.sum().abs() < 1e-9);
        assert!((values.pow2().sum() / 128.0 - found.variance).abs() < 1e-9);
        assert!((values.powi(3).sum() / 128.0 - found.third_cumulant).abs() < 1e-9);
    }
}
