//! The few B-splines that are not zero at each sample, and the sums that fitting needs.

use std::ops::Range;

use ndarray::{Array1, Array2, ArrayRef1, ArrayRef2, ArrayViewMut2, s};

use super::knots::Knots;
use crate::numeric::error::Result;
use crate::numeric::parallel::Context;
use crate::numeric::simd::{LANES, Pack};
use crate::vectorized;

pub struct Blocks {
    size: usize,
    list: Vec<Block>,
}

impl Blocks {
    /// An even number of blocks, or one, whose size depends on n alone.
    pub fn new(knots: &Knots, indices: &ArrayRef2<f64>, context: Context) -> Result<Self> {
        let (d, n) = indices.dim();
        let size = n.div_ceil((2 * (n / (512 * d))).clamp(1, 64)).max(1);
        let block = |k: usize| Block::new(knots, indices, k * size..n.min((k + 1) * size));
        Ok(Self { size, list: context.map(n.div_ceil(size), block)? })
    }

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
        Ok(parts.into_iter().reduce(|sum, part| sum + part).expect("at least one sample"))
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
            let ([values, slopes, curvatures], axis) = (&mut tables, knots.axis(a));
            let index = indices.slice(s![a, samples.clone()]).to_vec();
            for (i, &v) in index.iter().enumerate() {
                let segment;
                (segment, [values[i], slopes[i], curvatures[i]]) = axis(v);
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
            (values.as_slice().expect("contiguous values"), vec![[0.0; 4]; self.width()]);
        self.runs(derivative, |i, first, b| {
            (0..4).for_each(|k| runs[first][k] += values[i] * b[k])
        });
        (0..runs.len()).map(|at| (0..4.min(at + 1)).map(|k| runs[at - k][k]).sum()).collect()
    }

    /// Σ_i {values_i B(v_i) + slopes_i ∂_a B(v_i)} x_i', for the rows x_i of `x`, which fill whole packs.
    pub fn project_rows(
        &self,
        values: &ArrayRef1<f64>,
        slopes: &ArrayRef1<f64>,
        a: usize,
        x: &Array2<f64>,
    ) -> Array2<f64> {
        let mut runs = Vec::with_capacity(4 * self.samples.len());
        self.runs(&[], |i, first, b| runs.push((i, first, b.map(|b| b * values[i]))));
        let mut next = runs.iter_mut();
        self.runs(&[a], |i, _, b| {
            let (_, _, sums) = next.next().expect("the same runs");
            (0..4).for_each(|k| sums[k] += b[k] * slopes[i]);
        });
        let mut out = Array2::zeros((self.width(), x.ncols()));
        add_runs(&runs, x, &mut out);
        out
    }

    /// B(v_i)' `matrix` B(v_i) for each sample.
    pub fn quadratic(&self, matrix: &Array2<f64>) -> Array1<f64> {
        let (width, rows) = (self.width(), if self.down[0].is_empty() { 1 } else { 4 });
        let matrix = matrix.as_slice().expect("contiguous values");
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
        let weights = weights.as_slice().expect("contiguous values");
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

vectorized! {
    /// Each run adds four multiples of its sample's row of `x` to the rows of `out` from its first.
    fn add_runs[simd](runs: &[(usize, usize, [f64; 4])], x: &Array2<f64>, out: &mut Array2<f64>) {
        let width = x.ncols();
        let x = x.as_slice().expect("contiguous values");
        let out = out.as_slice_mut().expect("contiguous values");
        for &(i, first, weights) in runs {
            let row = x[i * width..][..width].as_chunks::<LANES>().0;
            for (k, weight) in weights.into_iter().enumerate() {
                let sums = out[(first + k) * width..][..width].as_chunks_mut::<LANES>().0;
                let weight = Pack::splat(simd, weight);
                for (sum, &x) in sums.iter_mut().zip(row) {
                    *sum = Pack::new(simd, x).mul_add(weight, Pack::new(simd, *sum)).lanes;
                }
            }
        }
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
            let knots = Knots::spanning(&indices, 5);
            let block = |v: &Array2<f64>| Block::new(&knots, v, 0..40);
            let (here, width) = (block(&indices), 8usize.pow(d as u32));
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

            let x = Array2::from_shape_fn((40, 16), |(i, k)| ((i * k + k) as f64).cos());
            crate::numeric::simd::on_every_instruction_set(|| {
                let together = here.project_rows(&weights, &weights.pow2(), d - 1, &x);
                for (sums, x) in together.columns().into_iter().zip(x.columns()) {
                    let slopes = here.project(&(weights.pow2() * x), &[d - 1]);
                    assert!(
                        (here.project(&(&weights * &x), &[]) + slopes - sums).abs().sum() < 1e-10
                    );
                }
            });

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
