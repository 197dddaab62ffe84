//! Cubic B-splines on even knots, in one or two indices, and their modes from smooth to wiggly.

use std::cell::RefCell;
use std::collections::hash_map::{Entry, HashMap};
use std::sync::Arc;

use ndarray::{Array1, Array2, ArrayRef2, ArrayViewMut2, s};

use super::block::{Block, Blocks};
use super::knots::Knots;
use crate::numeric::error::Result;
use crate::numeric::linalg::{product, symmetric_eigen};
use crate::numeric::parallel::Context;

/// The modes for some number of segments and of indices.
pub struct Modes {
    /// B-splines × modes, with orthonormal columns.
    pub vectors: Array2<f64>,
    /// Each mode's place along each index: 0 is constant, 1 is linear, and the rest curve more and more.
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
pub struct SplineBasis {
    knots: Knots,
    pub modes: Arc<Modes>,
}

impl SplineBasis {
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
