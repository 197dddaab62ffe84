//! The Bayes factors of a window's variants, from their correlations.

use crate::numeric::simd::{LANES, Pack};
use crate::vectorized;

pub struct Evidence {
    /// (eᵘ − 1) / u for each variant, where u is z²/2, over e to the power `offset`.
    pub factors: Vec<f64>,
    pub offset: f64,
}

/// Wallace's normal equivalent of Student's t, for two vectors in a space of `dimension`.
fn half_square(correlation: f64, dimension: f64) -> f64 {
    -0.5 * (dimension - 1.5) * (-(correlation * correlation).min(1.0 - f64::EPSILON)).ln_1p()
}

vectorized! {
    pub fn evidence[simd](correlations: &[f64], dimension: f64) -> Evidence {
        let mut values = vec![0.0; correlations.len().next_multiple_of(LANES)];
        for (u, r) in values.iter_mut().zip(correlations) {
            // −ln(1 − r²) is twice the inverse hyperbolic tangent of this.
            let w = r * r / (2.0 - r * r);
            let w2 = w * w;
            *u = (dimension - 1.5) * w * (1.0 + w2 * (1.0 / 3.0 + w2 * (0.2 + w2 / 7.0)));
        }
        let mut offset = 0.0;
        for (u, &r) in values.iter_mut().zip(correlations) {
            if r.abs() > 0.3 {
                *u = half_square(r, dimension);
            }
            if *u > offset {
                offset = *u;
            }
        }
        let one = Pack::splat(simd, -offset).exp().lanes[0];
        for lanes in values.as_chunks_mut::<LANES>().0 {
            let powers = (Pack::new(simd, *lanes) - Pack::splat(simd, offset)).exp().lanes;
            for k in 0..LANES {
                let u = lanes[k];
                lanes[k] = if u > 1e-4 { (powers[k] - one) / u } else { one * (1.0 + 0.5 * u) };
            }
        }
        values.truncate(correlations.len());
        Evidence { factors: values, offset }
    }
}
