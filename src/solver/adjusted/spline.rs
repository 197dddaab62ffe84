//! Cubic B-splines on even knots, in one or two indices, and their modes from smooth to wiggly.

use std::cell::RefCell;
use std::collections::hash_map::{Entry, HashMap};
use std::sync::Arc;

use ndarray::{Array1, Array2, ArrayRef2, ArrayView1, ArrayViewMut2, s};

use super::block::{Block, Blocks};
use crate::numeric::error::Result;
use crate::numeric::linalg::{product, symmetric_eigen};
use crate::numeric::parallel::Context;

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
            // The bend jumps at the last knot, so rounding must not decide a sample's side of it.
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
            let bend = if beyond == 0.0 { per_unit * per_unit } else { 0.0 };
            let values = std::array::from_fn(|k| values[k] + beyond * slopes[k]);
            let bends = [u, 3.0 * t - 2.0, 3.0 * u - 2.0, t].map(|x| x * bend);
            (segment as usize, [values, slopes.map(|x| x * per_unit), bends])
        }
    }
}

/// The modes for some number of segments and of indices.
pub struct Modes {
    /// B-splines × modes, with orthonormal columns.
    pub vectors: Array2<f64>,
    /// Each mode's place along each index: 0 is constant, 1 is linear, and the rest bend more and more.
    pub orders: Vec<[usize; 2]>,
    /// The roughness of each order; that of order 2 is one.
    pub roughness: Array1<f64>,
}

impl Modes {
    fn new(segments: usize, indices: usize) -> Result<Self> {
        let size = segments + 3;
        let second =
            |(i, j): (usize, usize)| *[1.0, -2.0, 1.0].get(j.wrapping_sub(i)).unwrap_or(&0.0);
        let differences = Array2::from_shape_fn((size - 2, size), second);
        let (values, vectors) = symmetric_eigen(&product(&differences.t(), &differences))?;
        let mut roughness = &values.slice(s![..;-1]) / values[size - 3];
        let mut vectors = vectors.slice(s![.., ..;-1]).to_owned();
        roughness.slice_mut(s![..2]).fill(0.0);
        let line = Array1::<f64>::linspace(-1.0, 1.0, size);
        vectors.column_mut(0).fill((size as f64).sqrt().recip());
        vectors.column_mut(1).assign(&(&line / line.dot(&line).sqrt()));
        // Saved coefficients must mean the same wherever they are read.
        vectors *= &vectors.row(size - 1).signum();
        let (orders, modes): (Vec<_>, _) = if indices == 1 {
            ((0..size).map(|i| [i, 0]).collect(), vectors)
        } else {
            // Modes that are rough along both indices would be penalised to nothing.
            let pairs = (0..size).flat_map(|i| (0..size).map(move |j| [i, j]));
            let orders: Vec<_> = pairs.filter(|[i, j]| i + j < size).collect();
            let entry = |(at, mode): (usize, usize)| {
                vectors[[at / size, orders[mode][0]]] * vectors[[at % size, orders[mode][1]]]
            };
            let modes = Array2::from_shape_fn((size * size, orders.len()), entry);
            (orders, modes)
        };
        Ok(Self { vectors: modes, orders, roughness })
    }
}

#[derive(Clone)]
pub struct Basis {
    knots: Knots,
    pub modes: Arc<Modes>,
}

impl Basis {
    pub fn new(knots: &Knots) -> Result<Self> {
        // Finding the modes takes longer than using them on a few hundred samples.
        thread_local!(static KNOWN: RefCell<HashMap<(usize, usize), Arc<Modes>>> = RefCell::default());
        let modes = KNOWN.with_borrow_mut(|known| {
            match known.entry((knots.segments, knots.ends.len())) {
                Entry::Occupied(entry) => Ok(entry.get().clone()),
                Entry::Vacant(entry) => Modes::new(knots.segments, knots.ends.len())
                    .map(|modes| entry.insert(Arc::new(modes)).clone()),
            }
        })?;
        Ok(Self { knots: knots.clone(), modes })
    }

    pub fn indices(&self) -> usize {
        self.knots.ends.len()
    }

    pub fn blocks(&self, indices: &ArrayRef2<f64>, context: Context) -> Result<Blocks> {
        Blocks::new(&self.knots, indices, context)
    }

    /// Rows of coefficients, from modes to B-splines.
    pub fn expand(&self, coefficients: &ArrayRef2<f64>) -> Array2<f64> {
        product(coefficients, &self.modes.vectors.t())
    }

    /// A quadratic form, from B-splines to modes.
    pub fn reduce(&self, gram: &ArrayRef2<f64>) -> Array2<f64> {
        product(&self.modes.vectors.t(), &product(gram, &self.modes.vectors))
    }

    /// The curve of each row of `coefficients` at each column of `indices`.
    pub fn curves(
        &self,
        coefficients: &ArrayRef2<f64>,
        indices: &ArrayRef2<f64>,
        context: Context,
    ) -> Result<Array2<f64>> {
        let splines = self.expand(coefficients);
        let curves = |block: &Block, mut out: ArrayViewMut2<f64>| {
            for (mut out, spline) in out.outer_iter_mut().zip(splines.outer_iter()) {
                out.assign(&block.evaluate(&spline, &[]));
            }
        };
        self.blocks(indices, context)?.fill(splines.nrows(), curves, context)
    }
}
