//! Cubic B-splines on even knots, in one or two indices, and their modes from smooth to wiggly.

use std::ops::Range;

use ndarray::{Array1, Array2, ArrayRef1, ArrayRef2, ArrayView1, ArrayViewMut2, s};

use crate::error::Result;
use crate::linalg::{product, symmetric_eigen};
use crate::parallel::Context;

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
            (low.max(-FURTHEST_KNOT), high.min(FURTHEST_KNOT))
        };
        Self { ends: indices.outer_iter().map(ends).collect(), segments }
    }

    /// Gives the segment that holds a value of one index, and its four B-splines with two derivatives.
    fn axis(&self, axis: usize) -> impl Fn(f64) -> (usize, [[f64; 4]; 3]) {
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

#[derive(Clone)]
pub struct Basis {
    knots: Knots,
    /// B-splines × modes, with orthonormal columns.
    pub modes: Array2<f64>,
    /// Each mode's place along each index: 0 is constant, 1 is linear, and the rest bend more and more.
    pub orders: Vec<[usize; 2]>,
    /// The roughness of each order; that of order 2 is one.
    pub roughness: Array1<f64>,
}

impl Basis {
    pub fn new(knots: &Knots) -> Result<Self> {
        let size = knots.segments + 3;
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
        let (orders, modes): (Vec<_>, _) = if knots.ends.len() == 1 {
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
        Ok(Self { knots: knots.clone(), modes, orders, roughness })
    }

    pub fn indices(&self) -> usize {
        self.knots.ends.len()
    }

    /// The B-splines at each sample, in an even number of blocks whose size depends on n alone.
    pub fn blocks(&self, indices: &ArrayRef2<f64>, context: Context) -> Result<Blocks> {
        let n = indices.ncols();
        let size = n.div_ceil((2 * (n / (512 * self.indices()))).clamp(1, 64)).max(1);
        let block = |k: usize| Block::new(&self.knots, indices, k * size..n.min((k + 1) * size));
        Ok(Blocks { size, list: context.map(n.div_ceil(size), block)? })
    }

    /// Rows of coefficients, from modes to B-splines.
    pub fn expand(&self, coefficients: &ArrayRef2<f64>) -> Array2<f64> {
        product(coefficients, &self.modes.t())
    }

    /// A quadratic form, from B-splines to modes.
    pub fn reduce(&self, gram: &ArrayRef2<f64>) -> Array2<f64> {
        product(&self.modes.t(), &product(gram, &self.modes))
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

pub struct Blocks {
    size: usize,
    list: Vec<Block>,
}

impl Blocks {
    /// A matrix with a column for each sample, filled block by block.
    pub fn fill(
        &self,
        rows: usize,
        task: impl Fn(&Block, ArrayViewMut2<f64>) + Sync,
        context: Context,
    ) -> Result<Array2<f64>> {
        let n = self.list.last().map_or(0, |block| block.samples.end);
        context.fill_columns((rows, n), self.size, |run, out| {
            task(&self.list[run.start / self.size], out)
        })
    }

    /// The sum of `part` over the blocks, in their order.
    pub fn total(
        &self,
        part: impl Fn(&Block) -> Array2<f64> + Sync,
        context: Context,
    ) -> Result<Array2<f64>> {
        let parts = context.map(self.list.len(), |k| part(&self.list[k]))?;
        Ok(parts.into_iter().reduce(|sum, part| sum + part).unwrap_or_default())
    }
}

/// The non-zero B-splines at a run of samples.
///
/// A derivative is named by a list of indices: `&[]` is the value and `&[0, 1]` is ∂₀∂₁.
pub struct Block {
    pub samples: Range<usize>,
    /// B-splines along one index.
    size: usize,
    corners: Vec<usize>,
    /// `[derivative][sample]` along the first of two indices; empty when there is one.
    down: [Vec<[f64; 4]>; 3],
    /// The same along the last index.
    along: [Vec<[f64; 4]>; 3],
}

impl Block {
    fn new(knots: &Knots, indices: &ArrayRef2<f64>, samples: Range<usize>) -> Self {
        let size = knots.segments + 3;
        let mut corners = vec![0; samples.len()];
        let mut axis = |a: usize| {
            let mut tables = [(); 3].map(|()| vec![[0.0; 4]; samples.len()]);
            let ([values, slopes, bends], axis) = (&mut tables, knots.axis(a));
            let index = indices.slice(s![a, samples.clone()]).to_vec();
            for (i, &v) in index.iter().enumerate() {
                let segment;
                (segment, [values[i], slopes[i], bends[i]]) = axis(v);
                corners[i] = corners[i] * size + segment;
            }
            tables
        };
        let down = if indices.nrows() == 2 { axis(0) } else { Default::default() };
        let along = axis(indices.nrows() - 1);
        Self { samples, size, corners, down, along }
    }

    pub fn width(&self) -> usize {
        if self.down[0].is_empty() { self.size } else { self.size * self.size }
    }

    /// Calls `visit(sample, first coefficient, four B-splines)` for every run of non-zeros.
    #[inline(always)]
    fn runs(&self, derivative: &[usize], mut visit: impl FnMut(usize, usize, [f64; 4])) {
        if self.down[0].is_empty() {
            let splines = self.corners.iter().zip(&self.along[derivative.len()]);
            splines.enumerate().for_each(|(i, (&corner, &along))| visit(i, corner, along));
            return;
        }
        let last: usize = derivative.iter().sum();
        let splines = self.down[derivative.len() - last].iter().zip(&self.along[last]);
        for (i, (&corner, (down, along))) in self.corners.iter().zip(splines).enumerate() {
            for (row, weight) in down.iter().enumerate() {
                visit(i, corner + row * self.size, along.map(|x| x * weight));
            }
        }
    }

    pub fn evaluate(&self, spline: &ArrayRef1<f64>, derivative: &[usize]) -> Array1<f64> {
        let (spline, mut out) = (spline.to_vec(), vec![0.0; self.samples.len()]);
        self.runs(derivative, |i, first, b| {
            let c = &spline[first..first + 4];
            out[i] += (c[0] * b[0] + c[2] * b[2]) + (c[1] * b[1] + c[3] * b[3]);
        });
        out.into()
    }

    /// Σ_i values_i B(v_i).
    pub fn project(&self, values: &Array1<f64>, derivative: &[usize]) -> Array1<f64> {
        // Each run has sums of its own, since overlapping stores would stall.
        let (values, mut runs) =
            (values.as_slice().unwrap_or_default(), vec![[0.0; 4]; self.width()]);
        self.runs(derivative, |i, first, b| {
            (0..4).for_each(|k| runs[first][k] += values[i] * b[k])
        });
        (0..runs.len()).map(|at| (0..4.min(at + 1)).map(|k| runs[at - k][k]).sum()).collect()
    }

    /// B(v_i)' `matrix` B(v_i) for each sample.
    pub fn quadratic(&self, matrix: &Array2<f64>) -> Array1<f64> {
        let (width, rows) = (self.width(), if self.down[0].is_empty() { 1 } else { 4 });
        let matrix = matrix.as_slice().unwrap_or_default();
        let mut out = vec![0.0; self.samples.len()];
        self.runs(&[], |i, first, left| {
            let mut sums = [0.0; 4];
            for row in 0..rows {
                let down = self.down[0].get(i).map_or(1.0, |down| down[row]);
                for (k, left) in left.iter().enumerate() {
                    let entries =
                        &matrix[(first + k) * width + self.corners[i] + row * self.size..][..4];
                    (0..4).for_each(|l| sums[l] += down * left * entries[l]);
                }
            }
            out[i] += (0..4).map(|l| sums[l] * self.along[0][i][l]).sum::<f64>();
        });
        out.into()
    }

    /// Σ_i weights_i B(v_i) B(v_i)'.
    pub fn gram(&self, weights: &Array1<f64>) -> Array2<f64> {
        let (width, rows) = (self.width(), if self.down[0].is_empty() { 1 } else { 4 });
        let weights = weights.as_slice().unwrap_or_default();
        // For each run, its products with the runs of the same sample.
        let mut tiles = vec![[0.0; 16]; width * rows * rows];
        for (i, (&corner, along)) in self.corners.iter().zip(&self.along[0]).enumerate() {
            let square: [f64; 16] =
                std::array::from_fn(|k| weights[i] * along[k / 4] * along[k % 4]);
            let down = self.down[0].get(i).unwrap_or(&[1.0; 4]);
            for a in 0..rows {
                for b in 0..=a {
                    let (tile, weight) =
                        (&mut tiles[(corner * rows + a) * rows + b], down[a] * down[b]);
                    (0..16).for_each(|k| tile[k] += weight * square[k]);
                }
            }
        }
        let mut gram = Array2::zeros((width, width));
        for (at, tile) in tiles.iter().enumerate().filter(|(_, tile)| **tile != [0.0; 16]) {
            let (corner, a, b) = (at / (rows * rows), at / rows % rows, at % rows);
            for (k, value) in tile.iter().enumerate() {
                let (row, column) =
                    (corner + a * self.size + k / 4, corner + b * self.size + k % 4);
                gram[[row, column]] += value;
                if a != b {
                    gram[[column, row]] += value;
                }
            }
        }
        gram
    }
}

#[cfg(test)]
mod tests {
    use ndarray::Axis;

    use super::*;

    #[test]
    fn derivatives_and_products_match_the_dense_design() {
        for d in [1, 2] {
            let indices =
                Array2::from_shape_fn((d, 40), |(a, i)| 5.0 * ((i * i + 17 * a) as f64).sin());
            let basis = Basis::new(&Knots::spanning(&indices, 5)).unwrap();
            let block = |v: &Array2<f64>| basis.blocks(v, Context::SERIAL).unwrap().list.remove(0);
            let (here, width) = (block(&indices), basis.modes.nrows());
            let unit = Array2::<f64>::eye(width);
            let design =
                Array2::from_shape_fn((width, 40), |(k, i)| here.evaluate(&unit.row(k), &[])[i]);
            let weights = Array1::linspace(-1.0, 2.0, 40);
            assert!((design.sum_axis(Axis(0)) - 1.0).abs().sum() < 1e-10);
            assert!((here.project(&weights, &[]) - design.dot(&weights)).abs().sum() < 1e-10);
            assert!(
                (here.gram(&weights) - (&design * &weights).dot(&design.t())).abs().sum() < 1e-10
            );

            let gram = here.gram(&weights);
            let expected = (gram.dot(&design) * &design).sum_axis(Axis(0));
            assert!((here.quadratic(&gram) - expected).abs().sum() < 1e-9);

            let spline = Array1::linspace(0.0, 30.0, width).sin();
            let mut nudged = indices.clone();
            nudged.row_mut(d - 1).mapv_inplace(|v| v + 1e-7);
            for (low, high) in [(&[][..], &[d - 1][..]), (&[0], &[0, d - 1])] {
                let slope =
                    (block(&nudged).evaluate(&spline, low) - here.evaluate(&spline, low)) / 1e-7;
                let error = (slope - here.evaluate(&spline, high)).abs();
                assert!(
                    error.iter().filter(|&&x| x > 1e-5).count() <= 2,
                    "only the end knots kink"
                );
            }
        }
    }
}
