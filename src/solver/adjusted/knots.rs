//! Even knots along each index, and the cubic B-splines between them.

use ndarray::{ArrayRef2, ArrayView1};

use crate::vectorized;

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

    /// The B-splines along one index, at each of its `values`.
    pub fn splines(&self, axis: usize, values: &[f64]) -> Vec<Splines> {
        splines(self.ends[axis], self.segments as u32, values)
    }
}

/// The four B-splines that are not zero at some place.
#[derive(Clone, Copy)]
pub struct Splines {
    /// The number of the first.
    pub first: usize,
    /// Their values, slopes and curvatures.
    pub derivatives: [[f64; 4]; 3],
}

/// `CUBICS[power][spline]`: six times the B-splines within a segment.
const CUBICS: [[f64; 4]; 4] =
    [[1.0, 4.0, 1.0, 0.0], [-3.0, 0.0, 3.0, 0.0], [3.0, -6.0, 3.0, 0.0], [-1.0, 3.0, -3.0, 1.0]];

vectorized! {
    fn splines[_simd](ends: (f64, f64), segments: u32, values: &[f64]) -> Vec<Splines> {
        let (last, per_unit) = (f64::from(segments), f64::from(segments) / (ends.1 - ends.0));
        let mut out = Vec::with_capacity(values.len());
        for &v in values {
            let place = (v - ends.0) * per_unit;
            let inside = place.max(0.0).min(last);
            let start = inside.floor().min(last - 1.0);
            let (t, beyond) = (inside - start, place - inside);
            let bend = if beyond == 0.0 { per_unit * per_unit } else { 0.0 };
            let mut derivatives = [[0.0; 4]; 3];
            for k in 0..4 {
                let [a, b, c, d] = [CUBICS[0][k], CUBICS[1][k], CUBICS[2][k], CUBICS[3][k]];
                let slope = b / 6.0 + t * (c / 3.0 + t * (d / 2.0));
                let value = a / 6.0 + t * (b / 6.0 + t * (c / 6.0 + t * (d / 6.0)));
                derivatives[0][k] = value + beyond * slope;
                derivatives[1][k] = slope * per_unit;
                derivatives[2][k] = (c / 3.0 + t * d) * bend;
            }
            out.push(Splines { first: start as u32 as usize, derivatives });
        }
        out
    }
}
