//! Cubic B-splines on even knots, in one or two indices, and their modes from smooth to wiggly.

use std::cell::RefCell;
use std::collections::hash_map::{Entry, HashMap};
use std::sync::Arc;

use ndarray::{Array1, Array2, ArrayRef2, ArrayViewMut2, Axis, s};

use super::block::{Block, Blocks};
use super::knots::Knots;
use super::sums;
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
    /// Along each index, a row for each pair of orders: its product, in the entries of a band.
    pairs: [Array2<f64>; 2],
    /// Modes × modes: where their product lies among those of the pairs, counted row by row.
    places: Array2<usize>,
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
        let along = pair_products(&vectors);
        let pairs = [if indices == 1 { Array2::eye(1) } else { along.clone() }, along];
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
        let place = |(i, j): (usize, usize)| {
            let pair = |(a, b): (usize, usize)| a.max(b) * (a.max(b) + 1) / 2 + a.min(b);
            let pairs_along = (0..indices).map(|a| pair((orders[i][a], orders[j][a])));
            pairs_along.fold(0, |place, pair| place * pairs[1].nrows() + pair)
        };
        let places = Array2::from_shape_fn((orders.len(), orders.len()), place);
        Ok(Self { vectors: modes, orders, roughness, pairs, places })
    }
}

fn pair_products(vectors: &Array2<f64>) -> Array2<f64> {
    let size = vectors.nrows();
    let pairs: Vec<_> = (0..size).flat_map(|a| (0..=a).map(move |b| (a, b))).collect();
    Array2::from_shape_fn((pairs.len(), 4 * size), |(pair, entry)| {
        let ((a, b), i, j) = (pairs[pair], entry / 4, entry / 4 + entry % 4);
        let term = |i, j| vectors.get((i, a)).zip(vectors.get((j, b))).map_or(0.0, |(x, y)| x * y);
        if i == j { term(i, i) } else { term(i, j) + term(j, i) }
    })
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

    /// From rows of coefficients of the modes, to columns of those of the B-splines.
    pub fn expand(&self, coefficients: &ArrayRef2<f64>) -> Array2<f64> {
        product(&self.modes.vectors, &coefficients.t())
    }

    /// From a row of sums over the B-splines to those over the modes.
    pub fn in_modes(&self, sums: &ArrayRef2<f64>) -> Array1<f64> {
        product(sums, &self.modes.vectors).remove_axis(Axis(0))
    }

    /// From the band of a Gram matrix to that matrix in the modes.
    pub fn reduce(&self, band: &ArrayRef2<f64>) -> Array2<f64> {
        let [down, along] = &self.modes.pairs;
        let products = product(&product(down, band), &along.t());
        let products = products.as_slice().expect("row-major order");
        self.modes.places.map(|&place| products[place])
    }

    /// From a quadratic form in the modes to its band.
    pub fn band(&self, form: &ArrayRef2<f64>) -> Array2<f64> {
        let [down, along] = &self.modes.pairs;
        let mut products = Array2::zeros((down.nrows(), along.nrows()));
        let sums = products.as_slice_mut().expect("row-major order");
        ndarray::azip!((&place in &self.modes.places, &entry in form) sums[place] += entry);
        product(&product(&down.t(), &products), along)
    }

    /// The curve of both rows of `coefficients` at each column of `indices`.
    pub fn curves(
        &self,
        coefficients: &ArrayRef2<f64>,
        indices: &ArrayRef2<f64>,
        context: Context,
    ) -> Result<Array2<f64>> {
        let splines = self.expand(coefficients);
        let curves = |block: &Block, mut out: ArrayViewMut2<f64>| {
            out.assign(&sums::curves(block, &splines, false))
        };
        self.blocks(indices, context)?.fill(2, curves, context)
    }
}
