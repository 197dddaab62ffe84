//! The B-spline of order eight, which ties a point to the nodes round it.

use super::CELLS_PER_BANDWIDTH;
use crate::numeric::simd::{LANES, Pack, Simd};

/// `SPLINE[k][power][node]`: the k-th derivative, per bandwidth, as a polynomial within one cell.
const SPLINE: [[[f64; LANES]; LANES]; 3] = {
    let mut table = [[[0.0; LANES]; LANES]; 3];
    // B(x) = Σ_i (−1)^i C(8, i) (x − i)₊⁷ / 7!, at x = t + 7 − node.
    const CHOOSE_8: [f64; 8] = [1.0, -8.0, 28.0, -56.0, 70.0, -56.0, 28.0, -8.0];
    const CHOOSE_7: [f64; 8] = [1.0, 7.0, 21.0, 35.0, 35.0, 21.0, 7.0, 1.0];
    let mut entry = 0;
    while entry < LANES * LANES {
        let (power, node) = (entry / LANES, entry % LANES);
        let (mut sum, mut i) = (0.0, 0);
        while i + node < LANES {
            sum += CHOOSE_8[i] * (7 - node - i).pow(7 - power as u32) as f64;
            i += 1;
        }
        let (mut term, mut k) = (sum * CHOOSE_7[power] / 5040.0, 0);
        while k < 3 && k <= power {
            table[k][power - k][node] = term;
            term *= (power - k) as f64 * CELLS_PER_BANDWIDTH;
            k += 1;
        }
        entry += 1;
    }
    table
};

/// The spline's `k`-th derivative at the eight nodes of the axis that is `back` before the last.
#[inline(always)]
pub fn stencil<S: Simd>(simd: S, place: &[f64], back: usize, k: usize) -> Pack<S> {
    if place.len() <= back {
        return Pack::splat(simd, 1.0);
    }
    let t = Pack::splat(simd, place[place.len() - 1 - back]);
    let mut value = Pack::new(simd, SPLINE[k][7 - k]);
    for power in (0..7 - k).rev() {
        value = value.mul_add(t, Pack::new(simd, SPLINE[k][power]));
    }
    value
}
