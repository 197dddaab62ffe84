//! Sums of the B-splines B(v_i) over a block's samples.
//!
//! A band holds a number for each product of two B-splines that overlap. Along one index, entry
//! 4i + k is for those numbered i and i + k. Its rows go along the first of two indices.
//!
//! One index is treated as two, with a single row of B-splines where two have four.
#![expect(clippy::needless_range_loop, reason = "counted loops are what the compiler unrolls")]

use ndarray::Array2;

use super::block::Block;
use super::knots::Splines;
use crate::numeric::simd::{LANES, Pack, Simd};
use crate::vectorized;

const CONSTANT: Splines =
    Splines { first: 0, derivatives: [[1.0, 0.0, 0.0, 0.0], [0.0; 4], [0.0; 4]] };

/// Runs `body` for each sample, with the number of rows as a constant.
macro_rules! each_sample {
    ($block:expr, |$rows:ident, $i:ident, $down:ident, $along:ident| $body:block) => {
        if $block.down.is_empty() {
            const $rows: usize = 1;
            for ($i, $along) in $block.along.iter().enumerate() {
                let $down = &CONSTANT;
                $body
            }
        } else {
            const $rows: usize = 4;
            for ($i, ($down, $along)) in $block.down.iter().zip(&$block.along).enumerate() $body
        }
    };
}

vectorized! {
    /// Row 2k + f is derivative k of curve f, numbered as `Derivatives` are. `splines` has a row for
    /// each B-spline, and a column for each of the two curves.
    pub fn curves[simd](block: &Block, splines: &Array2<f64>, with_derivatives: bool) -> Array2<f64> {
        let splines = splines.as_slice().expect("row-major order");
        let (n, d) = (block.along.len(), block.indices());
        let mut out = Array2::zeros((if with_derivatives { 6 * d } else { 2 }, n));
        let values = out.as_slice_mut().expect("row-major order");
        each_sample!(block, |ROWS, i, down, along| {
            let corner = down.first * block.size + along.first;
            // Each derivative's order down and along.
            let orders: &[(usize, usize)] = match ROWS {
                1 => &[(0, 0), (0, 1), (0, 2)],
                _ => &[(0, 0), (1, 0), (0, 1), (2, 0), (1, 1), (0, 2)],
            };
            for (k, &(first, last)) in orders.iter().enumerate() {
                let mut sum = Pack::splat(simd, 0.0);
                for row in 0..ROWS {
                    let both = Pack::load(simd, &splines[2 * (corner + row * block.size)..]);
                    sum = both.mul_add(Pack::splat(simd, down.derivatives[first][row]), sum);
                }
                let [a, b, c, e] = along.derivatives[last];
                let terms = (sum * Pack::new(simd, [a, a, b, b, c, c, e, e])).lanes;
                for f in 0..2 {
                    values[(2 * k + f) * n + i] =
                        (terms[f] + terms[4 + f]) + (terms[2 + f] + terms[6 + f]);
                }
                if !with_derivatives {
                    break;
                }
            }
        });
        out
    }
}

vectorized! {
    /// Adds weights_i B(v_i)' `splines`, whose rows fill whole packs, to each row i of `out`.
    pub fn add_values[simd](block: &Block, splines: &Array2<f64>, weights: &[f64], out: &mut Array2<f64>) {
        let packs = out.ncols() / LANES;
        let out = out.as_slice_mut().expect("row-major order").as_chunks_mut::<LANES>().0;
        let splines = splines.as_slice().expect("row-major order").as_chunks::<LANES>().0;
        each_sample!(block, |ROWS, i, down, along| {
            for j in 0..packs {
                let mut sum = Pack::new(simd, out[i * packs + j]);
                for row in 0..ROWS {
                    let first = (down.first + row) * block.size + along.first;
                    let mut line = Pack::splat(simd, 0.0);
                    for k in 0..4 {
                        let entries = Pack::new(simd, splines[(first + k) * packs + j]);
                        line = entries.mul_add(Pack::splat(simd, along.derivatives[0][k]), line);
                    }
                    sum = line.mul_add(Pack::splat(simd, weights[i] * down.derivatives[0][row]), sum);
                }
                out[i * packs + j] = sum.lanes;
            }
        });
    }
}

vectorized! {
    /// Σ_i weights_i B(v_i), as one row.
    pub fn project[_simd](block: &Block, weights: &[f64]) -> Array2<f64> {
        // Each run of four has sums of its own, since overlapping stores would stall.
        let mut runs = vec![[0.0; 4]; block.width()];
        each_sample!(block, |ROWS, i, down, along| {
            for row in 0..ROWS {
                let run = &mut runs[(down.first + row) * block.size + along.first];
                let (mut sums, weight) = (*run, weights[i] * down.derivatives[0][row]);
                for k in 0..4 {
                    sums[k] += weight * along.derivatives[0][k];
                }
                *run = sums;
            }
        });
        let sum = |(_, at): (usize, usize)| (0..4.min(at + 1)).map(|k| runs[at - k][k]).sum();
        Array2::from_shape_fn((1, runs.len()), sum)
    }
}

vectorized! {
    /// Σ_i {weights_i B(v_i) + slopes_i ∂_a B(v_i)} x_i', for rows x_i that fill whole packs.
    pub fn project_rows[simd](
        block: &Block,
        weights: &[f64],
        slopes: &[f64],
        a: usize,
        x: &Array2<f64>,
    ) -> Array2<f64> {
        let (packs, width, on_last) = (x.ncols() / LANES, block.width(), a + 1 == block.indices());
        let x = x.as_slice().expect("row-major order").as_chunks::<LANES>().0;
        let mut sums = vec![Pack::splat(simd, 0.0); packs * width];
        each_sample!(block, |ROWS, i, down, along| {
            let (weight, slope) = (weights[i], slopes[i]);
            let (mut left, mut right) = (down.derivatives[0], along.derivatives[0]);
            let (moved, own) = if on_last { (&mut right, along) } else { (&mut left, down) };
            for k in 0..4 {
                moved[k] = weight * own.derivatives[0][k] + slope * own.derivatives[1][k];
            }
            for j in 0..packs {
                let corner = j * width + down.first * block.size + along.first;
                for row in 0..ROWS {
                    let x = Pack::new(simd, x[i * packs + j]) * Pack::splat(simd, left[row]);
                    let sums = &mut sums[corner + row * block.size..][..4];
                    for k in 0..4 {
                        sums[k] = x.mul_add(Pack::splat(simd, right[k]), sums[k]);
                    }
                }
            }
        });
        let mut out = Array2::zeros((width, packs * LANES));
        let values = out.as_slice_mut().expect("row-major order").as_chunks_mut::<LANES>().0;
        for (j, sums) in sums.chunks_exact(width).enumerate() {
            for (at, sum) in sums.iter().enumerate() {
                values[at * packs + j] = sum.lanes;
            }
        }
        out
    }
}

/// A sample's sixteen entries in a row of a band.
#[inline(always)]
fn products<S: Simd>(simd: S, along: &Splines) -> [Pack<S>; 2] {
    let [a, b, c, d] = along.derivatives[0];
    [
        Pack::new(simd, [a, a, a, a, b, b, b, b]) * Pack::new(simd, [a, b, c, d, b, c, d, 0.0]),
        Pack::new(simd, [c, c, c, c, d, d, d, d])
            * Pack::new(simd, [c, d, 0.0, 0.0, d, 0.0, 0.0, 0.0]),
    ]
}

vectorized! {
    /// The band of Σ_i weights_i B(v_i) B(v_i)'.
    pub fn gram[simd](block: &Block, weights: &[f64]) -> Array2<f64> {
        let length = 4 * block.size;
        let mut out = Array2::zeros((if block.down.is_empty() { 1 } else { length }, length));
        let band = out.as_slice_mut().expect("row-major order");
        each_sample!(block, |ROWS, i, down, along| {
            let (products, values) = (products(simd, along), down.derivatives[0]);
            let corner = 4 * (down.first * length + along.first);
            let band = &mut band[corner..][..4 * (ROWS - 1) * length + 2 * LANES];
            for a in 0..ROWS {
                for b in a..ROWS {
                    let weight = Pack::splat(simd, weights[i] * values[a] * values[b]);
                    let entries = &mut band[(3 * a + b) * length..][..2 * LANES];
                    for (entries, product) in entries.chunks_exact_mut(LANES).zip(products) {
                        product.mul_add(weight, Pack::load(simd, entries)).store(entries);
                    }
                }
            }
        });
        out
    }
}

vectorized! {
    /// For each sample, its products of B-splines times their entries in `band`.
    pub fn quadratic[simd](block: &Block, band: &Array2<f64>) -> Vec<f64> {
        let band = band.as_slice().expect("row-major order");
        let (length, mut out) = (4 * block.size, vec![0.0; block.along.len()]);
        each_sample!(block, |ROWS, i, down, along| {
            let (products, values) = (products(simd, along), down.derivatives[0]);
            let band = &band[4 * (down.first * length + along.first)..];
            let mut sums = [Pack::splat(simd, 0.0); 2];
            for a in 0..ROWS {
                for b in a..ROWS {
                    let weight = Pack::splat(simd, values[a] * values[b]);
                    let entries = &band[(3 * a + b) * length..][..2 * LANES];
                    for k in 0..2 {
                        sums[k] = Pack::load(simd, &entries[k * LANES..]).mul_add(weight, sums[k]);
                    }
                }
            }
            out[i] = sums[0].mul_add(products[0], sums[1] * products[1]).sum();
        });
        out
    }
}
