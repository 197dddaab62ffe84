//! The distribution of ‖Σ_g ±u_g‖² under random signs, which needs only that the u_g be independent.

use ndarray::{ArrayRef2, Axis};

use crate::numeric::linalg::product;
use crate::numeric::thin::weighted_dots;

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
    /// The u_g are the columns of `parts`.
    pub fn new(parts: &ArrayRef2<f64>) -> Self {
        let (total, squares) = (parts.sum_axis(Axis(1)), parts.pow2().sum_axis(Axis(0)));
        let (observed, own) = (total.dot(&total) - squares.sum(), squares.sum());
        // With K = U'U less its diagonal, the cumulants are 2 tr K² and 8 tr K³.
        let gram = product(parts, &parts.t());
        let weighted = weighted_dots(parts, &squares, parts);
        let cubes = ((product(&gram, &gram) - 3.0 * weighted) * &gram).sum();
        Self {
            observed,
            own,
            variance: 2.0 * (gram.pow2().sum() - squares.dot(&squares)),
            third_cumulant: 8.0 * (cubes + 2.0 * squares.powi(3).sum()),
        }
    }
}

#[cfg(test)]
mod tests {
    use ndarray::{Array1, Array2};

    use super::*;

    #[test]
    fn the_cumulants_are_those_of_every_choice_of_signs() {
        let parts = Array2::from_shape_fn((3, 7), |(k, g)| ((g * g + 5 * k * g + k) as f64).sin());
        let found = SignFlips::new(&parts);
        let values = Array1::from_shape_fn(128, |bits| {
            let signs = Array1::from_shape_fn(7, |g| if bits >> g & 1 == 1 { -1.0 } else { 1.0 });
            parts.dot(&signs).pow2().sum() - found.own
        });
        assert!((values[0] - found.observed).abs() < 1e-12 && values.sum().abs() < 1e-9);
        assert!((values.pow2().sum() / 128.0 - found.variance).abs() < 1e-9);
        assert!((values.powi(3).sum() / 128.0 - found.third_cumulant).abs() < 1e-9);
    }
}
