//! Even knots along each index, and the cubic B-splines between them.

use ndarray::{ArrayRef2, ArrayView1};

/// Knots stop this many standard deviations out; beyond them a spline goes on as a line.
const FURTHEST_KNOT: f64 = 4.0;

#[derive(Clone)]
pub struct Knots {
    /// The first and last knot along each index.
    pub ends: Vec<(f64, f64)>,
    pub segments: usize,
}

impl Knots {
    pub fn spanning(indices: &ArrayRef2<f64>, segments: usize) -> Self {
        let ends = |index: ArrayView1<f64>| {
            let (low, high) = index.fold((0f64, 0f64), |(low, high), &v| (low.min(v), high.max(v)));
            // The curvature jumps at the last knot, so rounding must not decide a sample's side of it.
            ((1.01 * low).max(-FURTHEST_KNOT), (1.01 * high).min(FURTHEST_KNOT))
        };
        Self { ends: indices.outer_iter().map(ends).collect(), segments }
    }

    /// Gives the segment that holds a value of one index, and its four B-splines with two derivatives.
    pub fn axis(&self, axis: usize) -> impl Fn(f64) -> (usize, [[f64; 4]; 3]) {
        let ((low, high), segments) = (self.ends[axis], self.segments as u32);
        let (last, per_unit) = (f64::from(segments), f64::from(segments) / (high - low));
        move |v| {
            let place = (v - low) * per_unit;
            let inside = place.max(0.0).min(last);
            let segment = (inside as u32).min(segments - 1);
            let (t, beyond) = (inside - f64::from(segment), place - inside);
            let u = 1.0 - t;
            let middle = |t: f64| 2.0 / 3.0 + t * t * (0.5 * t - 1.0);
            let values = [u * u * u * (1.0 / 6.0), middle(t), middle(u), t * t * t * (1.0 / 6.0)];
            let slopes = [-0.5 * u * u, t * (1.5 * t - 2.0), u * (2.0 - 1.5 * u), 0.5 * t * t];
            let curvature = if beyond == 0.0 { per_unit * per_unit } else { 0.0 };
            let values = std::array::from_fn(|k| values[k] + beyond * slopes[k]);
            let curvatures = [u, 3.0 * t - 2.0, 3.0 * u - 2.0, t].map(|x| x * curvature);
            (segment as usize, [values, slopes.map(|x| x * per_unit), curvatures])
        }
    }
}
