//! Tail probabilities for a response that points in a uniformly random direction.

use std::f64::consts::{FRAC_1_SQRT_2, PI};

use crate::numeric::simd::LANES;
use crate::vectorized;

const SMALLEST: f64 = 1e-300;
/// A p-value of exactly one would veto every other test in a Cauchy combination.
const LARGEST: f64 = 0.99;
const TABLE_STEPS: usize = 4096;
/// The table reaches this many standard errors.
const TABLE_REACH: f64 = 6.0;

fn normal_tail(z: f64) -> f64 {
    0.5 * libm::erfc(z * FRAC_1_SQRT_2)
}

/// The Cauchy quantile whose upper tail is `p`.
pub fn to_cauchy(p: f64) -> f64 {
    (PI * p.clamp(SMALLEST, LARGEST)).tan().recip()
}

pub fn cauchy_tail(t: f64) -> f64 {
    1f64.atan2(t) / PI
}

/// Turns a correlation into the Cauchy quantile of its two-sided p-value.
pub struct CorrelationTail {
    scale: f64,
    steps_per_unit: f64,
    table: Vec<f64>,
}

impl CorrelationTail {
    /// `dimension` is that of the space in which the two vectors lie.
    pub fn new(dimension: usize) -> Self {
        let scale = dimension as f64 - 1.5;
        let reach = (1.0 - (-TABLE_REACH.powi(2) / scale).exp()).sqrt().min(0.9);
        let steps_per_unit = TABLE_STEPS as f64 / reach;
        let mut tail = Self { scale, steps_per_unit, table: Vec::new() };
        tail.table = (0..=TABLE_STEPS).map(|i| tail.exact(i as f64 / steps_per_unit)).collect();
        tail
    }

    /// Wallace's normal equivalent of Student's t.
    #[cold]
    fn exact(&self, r: f64) -> f64 {
        let z = (-self.scale * (-(r * r).min(1.0)).ln_1p()).sqrt();
        to_cauchy(2.0 * normal_tail(z))
    }

    #[inline(always)]
    pub fn cauchy(&self, r: f64) -> f64 {
        let place = r.abs() * self.steps_per_unit;
        let step = place as u32 as usize;
        match self.table.get(step..step + 2) {
            Some(&[low, high]) => low + (high - low) * (place - step as f64),
            _ => self.exact(r),
        }
    }

    /// Adds `weight` times the quantile of `scale` times each product, from the nearest entry.
    pub fn add_rough(&self, products: &[f32], scale: f64, weight: f64, sums: &mut [f64]) {
        let steps = (scale.abs() * self.steps_per_unit) as f32;
        if add_nearest(&self.table, products, steps, weight, sums) {
            for (sum, &x) in sums.iter_mut().zip(products) {
                if nearest(x, steps) == TABLE_STEPS {
                    *sum += weight * (self.exact(scale * f64::from(x)) - self.table[TABLE_STEPS]);
                }
            }
        }
    }
}

#[inline(always)]
fn nearest(x: f32, steps: f32) -> usize {
    // Adding 2²³ rounds to a whole number, and leaves it in the low bits.
    const ROUND: f32 = 8_388_608.0;
    ((x.abs() * steps + ROUND).to_bits().wrapping_sub(ROUND.to_bits()) as usize).min(TABLE_STEPS)
}

vectorized! {
    /// Returns whether any product reached the end of the table.
    fn add_nearest[_simd](
        table: &[f64], products: &[f32], steps: f32, weight: f64, sums: &mut [f64],
    ) -> bool {
        let table = &table[..=TABLE_STEPS];
        let mut greatest = 0;
        for (sum, &x) in sums.iter_mut().zip(products) {
            let step = nearest(x, steps);
            greatest = greatest.max(step);
            *sum += weight * table[step];
        }
        greatest == TABLE_STEPS
    }
}

/// P(Σ wₖ uₖ² > t) for u uniform on the unit sphere, with `weights` in decreasing order.
///
/// That is the chance that Σ (wₖ − t) χ²₁ − t χ² is positive, the last term having the other
/// dimensions as its degrees of freedom. Barndorff-Nielsen's saddlepoint formula gives it.
pub fn weighted_share_tail(weights: &[f64], dimension: usize, t: f64) -> f64 {
    let others = (dimension - weights.len()) as f64;
    let Some((&greatest, &last)) = weights.first().zip(weights.last()) else { return 1.0 };
    let least = if others > 0.0 { 0.0 } else { last };
    if t - least <= 1e-9 * greatest {
        return 1.0;
    }
    if t >= greatest * (1.0 - 1e-12) {
        return weighted_share_tail(weights, dimension, greatest * (1.0 - 2e-12));
    }
    // The first two derivatives of the cumulant function K(s) = −½ Σ ln(1 − 2 s aₖ).
    let derivatives = |s: f64| {
        let rest = if others > 0.0 { -t / (1.0 + 2.0 * s * t) } else { 0.0 };
        let (first, second) = power_sums(weights, t, s);
        (first + others * rest, 2.0 * (second + others * rest * rest))
    };
    let (mut low, mut high) = (0.5 / (least - t), 0.5 / (greatest - t));
    let mut s = 0.0;
    let (mut slope, mut curvature) = derivatives(s);
    let mean_z = slope / curvature.sqrt();
    if mean_z.abs() < 1e-3 {
        // At the mean the formula is 0/0, and its limit is a sixth of the skewness.
        let cubes = weights.iter().map(|w| (w - t).powi(3)).sum::<f64>() - others * t.powi(3);
        return normal_tail(8.0 * cubes / curvature.powf(1.5) / 6.0 - mean_z);
    }
    for _ in 0..100 {
        if slope * slope < 1e-12 * curvature * (mean_z * mean_z).min(1.0).powi(2) {
            break;
        }
        *(if slope < 0.0 { &mut low } else { &mut high }) = s;
        let newton = s - slope / curvature;
        s = if low < newton && newton < high { newton } else { 0.5 * (low + high) };
        (slope, curvature) = derivatives(s);
    }
    let factor = |w: &f64| 1.0 - 2.0 * s * (w - t);
    let logs: f64 = weights.chunks(8).map(|w| w.iter().map(factor).product::<f64>().ln()).sum();
    let rest = if others > 0.0 { others * (2.0 * s * t).ln_1p() } else { 0.0 };
    let root = (logs + rest).sqrt().copysign(s);
    normal_tail(root + (s * curvature.sqrt() / root).ln() / root)
}

vectorized! {
    /// The sum of a/(1 − 2sa) over a = w − t, and that of its square.
    fn power_sums[_simd](weights: &[f64], t: f64, s: f64) -> (f64, f64) {
        let (mut first, mut second) = ([0.0; LANES], [0.0; LANES]);
        let (groups, rest) = weights.as_chunks::<LANES>();
        let mut last = [t; LANES];
        last[..rest.len()].copy_from_slice(rest);
        for groups in [groups, &[last]] {
            for group in groups {
                for k in 0..LANES {
                    let x = (group[k] - t) / (1.0 - 2.0 * s * (group[k] - t));
                    first[k] += x;
                    second[k] += x * x;
                }
            }
        }
        (first.iter().sum(), second.iter().sum())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_equal_weights_give_a_beta_tail() {
        for t in [0.001, 0.01, 0.02, 0.05, 0.2, 0.6] {
            let exact = (1.0f64 - t).powi(49);
            let ratio = weighted_share_tail(&[1.0, 1.0], 100, t) / exact;
            assert!((ratio - 1.0).abs() < 0.08, "{t}: {ratio}");
        }
    }

    #[test]
    fn degenerate_weights_give_probabilities() {
        assert_eq!(weighted_share_tail(&[], 5, 0.0), 1.0);
        assert_eq!(weighted_share_tail(&[2.0; 5], 5, 2.0), 1.0);
        assert!(weighted_share_tail(&[1.0], 50, 1.0) < 1e-200);
        assert!((weighted_share_tail(&[3.0, 1.0], 2, 2.0) - 0.5).abs() < 1e-3);
    }

    #[test]
    fn the_table_matches_student() {
        // t = 2.042 and 3.646 are the two-sided 5% and 0.1% points on 30 degrees of freedom.
        let tail = CorrelationTail::new(31);
        for (t, p) in [(2.0423f64, 0.05), (3.646, 0.001)] {
            let found = cauchy_tail(tail.cauchy(t / (30.0 + t * t).sqrt()));
            assert!((found / p - 1.0).abs() < 0.01, "{found}");
        }
    }
}
