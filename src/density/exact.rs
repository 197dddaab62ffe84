//! Kernel sums over every pair: eight targets in the lanes, against tiles of sources.

use ndarray::{Array3, ArrayRef2, ArrayViewMut3, Axis};

use super::Derivatives;
use crate::numeric::error::Result;
use crate::numeric::parallel::Context;
use crate::numeric::simd::{LANES, Pack, Simd};
use crate::vectorized;

/// Sources in a tile; its buffers stay in the first-level cache.
const TILE: usize = 64;
const PAIRS_PER_TASK: usize = 1 << 15;

pub fn sums(
    sources: &ArrayRef2<f64>,
    targets: &ArrayRef2<f64>,
    weights: &ArrayRef2<f64>,
    derivatives: Derivatives,
    context: Context,
) -> Result<Array3<f64>> {
    let (sources, weights) = (tiled(sources), tiled(weights));
    let (channels, n) = (weights.len(), sources.first().map_or(0, Vec::len) * TILE);
    let mut out = Array3::zeros((channels, derivatives.count(), targets.ncols()));
    let size = (PAIRS_PER_TASK / n.max(1) + 1).next_multiple_of(LANES);
    let blocks = targets.axis_chunks_iter(Axis(1), size);
    let tasks = blocks.zip(out.axis_chunks_iter_mut(Axis(2), size)).collect();
    context.map_items(tasks, |(targets, out)| {
        sum_block(&sources, &targets, &weights, derivatives, out);
    })?;
    Ok(out)
}

type Tiles = Vec<[f64; TILE]>;

/// Each row in whole tiles. The padding has no weight.
fn tiled(rows: &ArrayRef2<f64>) -> Vec<Tiles> {
    let tile_row = |row: ndarray::ArrayView1<f64>| {
        let mut tiles = vec![[0.0; TILE]; row.len().div_ceil(TILE)];
        tiles.as_flattened_mut().iter_mut().zip(row).for_each(|(slot, &x)| *slot = x);
        tiles
    };
    rows.rows().into_iter().map(tile_row).collect()
}

vectorized! {
    fn sum_block[simd](
        sources: &[Tiles],
        targets: &ArrayRef2<f64>,
        weights: &[Tiles],
        derivatives: Derivatives,
        out: ArrayViewMut3<f64>,
    ) {
        let mut out = out;
        let zero = Pack::splat(simd, 0.0);
        let (axes, channels) = (derivatives.axes, weights.len());
        let mut gaps = vec![[zero; TILE]; sources.len()];
        let (mut kernel, mut slope, mut curvature) = ([zero; TILE], [zero; TILE], [zero; TILE]);
        let mut totals = vec![zero; derivatives.count() * channels];
        let mut here = vec![zero; sources.len()];
        for first in (0..targets.ncols()).step_by(LANES) {
            let used = LANES.min(targets.ncols() - first);
            for (a, pack) in here.iter_mut().enumerate() {
                (0..used).for_each(|lane| pack.lanes[lane] = targets[[a, first + lane]]);
            }
            totals.fill(zero);
            for (tile, _) in sources[0].iter().enumerate() {
                kernel.fill(zero);
                for (a, gaps) in gaps.iter_mut().enumerate() {
                    let (source, target) = (&sources[a][tile], here[a]);
                    for j in 0..TILE {
                        gaps[j] = Pack::splat(simd, source[j]) - target;
                        kernel[j] = gaps[j].mul_add(gaps[j], kernel[j]);
                    }
                }
                for term in &mut kernel {
                    *term = (*term * Pack::splat(simd, -0.5)).exp();
                }
                accumulate(simd, &kernel, weights, tile, &mut totals);
                for a in 0..axes * derivatives.order.min(1) {
                    multiply(&mut slope, &kernel, &gaps[a]);
                    accumulate(simd, &slope, weights, tile, &mut totals[(1 + a) * channels..]);
                    for (b, gaps) in gaps.iter().enumerate().take((a + 1) * (derivatives.order / 2)) {
                        multiply(&mut curvature, &slope, gaps);
                        let at = derivatives.second(a, b) * channels;
                        accumulate(simd, &curvature, weights, tile, &mut totals[at..]);
                    }
                }
            }
            for c in 0..channels {
                // ∂²K = (z² − 1) K along one axis.
                for a in 0..axes * (derivatives.order / 2) {
                    let at = derivatives.second(a, a) * channels + c;
                    totals[at] = totals[at] - totals[c];
                }
                for k in 0..derivatives.count() {
                    for lane in 0..used {
                        out[[c, k, first + lane]] = totals[k * channels + c].lanes[lane];
                    }
                }
            }
        }
    }
}

type Terms<S> = [Pack<S>; TILE];

#[inline(always)]
fn multiply<S: Simd>(out: &mut Terms<S>, a: &Terms<S>, b: &Terms<S>) {
    for j in 0..TILE {
        out[j] = a[j] * b[j];
    }
}

/// `totals[c] += Σ_j weights[c][j] · terms[j]` over one tile.
#[inline(always)]
fn accumulate<S: Simd>(
    simd: S,
    terms: &Terms<S>,
    weights: &[Tiles],
    tile: usize,
    totals: &mut [Pack<S>],
) {
    for (weights, total) in weights.iter().zip(totals) {
        let weights = &weights[tile];
        // Separate running sums hide the latency of each addition.
        let mut sums = [Pack::splat(simd, 0.0); 4];
        for j in (0..TILE).step_by(4) {
            for (k, sum) in sums.iter_mut().enumerate() {
                *sum = terms[j + k].mul_add(Pack::splat(simd, weights[j + k]), *sum);
            }
        }
        *total = *total + ((sums[0] + sums[1]) + (sums[2] + sums[3]));
    }
}
