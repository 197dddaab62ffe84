//! Kernel sums in linear time: spread the weights on a grid, blur it, and read it at the targets.
//!
//! Spreading and reading use B-splines of order eight, and the blur is the Gaussian with both
//! splines divided out. The result is an exact sum of a smooth, symmetric kernel that differs from
//! the Gaussian by under 5·10⁻⁶ along each axis, with derivatives that are exactly its own.

mod blur;
mod line;
mod points;
mod spline;

use std::ops::Range;

use ndarray::{Array2, Array3, ArrayRef2, Axis};

use super::Derivatives;
use crate::numeric::error::Result;
use crate::numeric::parallel::Context;
use crate::numeric::simd::LANES;
use crate::numeric::vectors::{add_scaled, columns};
use crate::vectorized;

pub const MAX_AXES: usize = 3;
/// Bandwidths beyond which the kernel counts as zero.
pub const REACH: f64 = 6.0;
const CELLS_PER_BANDWIDTH: f64 = 2.0;
const POINTS_PER_TASK: usize = 1024;

/// A box: the lowest and highest value along each axis.
pub struct Bounds(Vec<(f64, f64)>);

impl Bounds {
    /// The box round all but the `left_out` most extreme points at each end of each axis.
    pub fn of(points: &ArrayRef2<f64>, left_out: usize) -> Self {
        let range = |row: ndarray::ArrayView1<f64>| {
            if left_out == 0 {
                return extremes(row.as_standard_layout().as_slice().expect("contiguous values"));
            }
            let mut row = row.to_vec();
            let mut nth = |k| *row.select_nth_unstable_by(k, f64::total_cmp).1;
            (nth(left_out), nth(points.ncols() - 1 - left_out))
        };
        Self(points.rows().into_iter().map(range).collect())
    }

    /// The points that lie outside the box, once it is shrunk by `margin`.
    pub fn outside(&self, points: &ArrayRef2<f64>, margin: f64) -> Vec<usize> {
        let beyond = |i: &usize| {
            let mut sides = self.0.iter().zip(points.column(*i));
            sides.any(|(&(low, high), z)| !(low + margin..=high - margin).contains(z))
        };
        (0..points.ncols()).filter(beyond).collect()
    }
}

vectorized! {
    fn extremes[_simd](values: &[f64]) -> (f64, f64) {
        let widen = |(low, high): (f64, f64), &x: &f64| (low.min(x), high.max(x));
        values.iter().fold((f64::INFINITY, f64::NEG_INFINITY), widen)
    }
}

pub struct Grid {
    /// Sources outside this box are ignored.
    pub bulk: Bounds,
    /// Targets outside this box get zero.
    covered: Bounds,
    /// Nodes sit at whole multiples of the spacing, so the sums do not depend on the box.
    first_cell: Vec<f64>,
    shape: Vec<f64>,
}

impl Grid {
    pub fn new(bulk: Bounds, targets: &Bounds) -> Self {
        let widen = |(&(low, high), &(first, last)): (&(f64, f64), &(f64, f64))| {
            (first.max(low - REACH).min(low), last.min(high + REACH).max(high))
        };
        let covered = Bounds(bulk.0.iter().zip(&targets.0).map(widen).collect());
        let cell = |z: f64| (z * CELLS_PER_BANDWIDTH).floor();
        let first_cell = covered.0.iter().map(|range| cell(range.0)).collect();
        let length = |&(low, high): &(f64, f64)| cell(high) - cell(low) + LANES as f64;
        let mut shape: Vec<f64> = covered.0.iter().map(length).collect();
        if let Some(last) = shape.last_mut() {
            *last = (*last / LANES as f64).ceil() * LANES as f64;
        }
        Self { bulk, covered, first_cell, shape }
    }

    /// A float, since far outliers would overflow an integer.
    pub fn cells(&self) -> f64 {
        self.shape.iter().product()
    }

    pub fn sums(
        &self,
        sources: &ArrayRef2<f64>,
        targets: &ArrayRef2<f64>,
        weights: &ArrayRef2<f64>,
        derivatives: Derivatives,
        context: Context,
    ) -> Result<Array3<f64>> {
        let (sources, targets) = (sources.as_standard_layout(), targets.as_standard_layout());
        let weights = weights.as_standard_layout();
        let mut out = Array3::zeros((weights.nrows(), derivatives.count(), targets.ncols()));
        match sources.nrows() {
            1 if weights.nrows() > 3 => {
                let rows = weights.axis_chunks_iter(Axis(0), LANES);
                let tasks = rows.zip(out.axis_chunks_iter_mut(Axis(0), LANES)).collect();
                context.map_items(tasks, |(weights, out)| {
                    line::sums(self, &sources, &targets, &weights, out);
                })?;
            }
            1 | 2 => self.fill(&sources, &targets, &weights, derivatives, &mut out, context)?,
            _ => {
                // A solid grid outgrows the cache, so the points are taken in its order.
                let (from, sorted) = self.in_order(&sources);
                let others = (sources != targets).then(|| self.in_order(&targets));
                let (to, targets) = others.as_ref().map_or((&from, &sorted), |(a, b)| (a, b));
                let (weights, mut sums) = (columns(&weights, &from), out.clone());
                self.fill(&sorted, targets, &weights, derivatives, &mut sums, context)?;
                for (mut out, sums) in out.rows_mut().into_iter().zip(sums.rows()) {
                    to.iter().zip(sums).for_each(|(&i, &sum)| out[i] = sum);
                }
            }
        }
        Ok(out)
    }

    fn fill(
        &self,
        sources: &ArrayRef2<f64>,
        targets: &ArrayRef2<f64>,
        weights: &ArrayRef2<f64>,
        derivatives: Derivatives,
        out: &mut Array3<f64>,
        context: Context,
    ) -> Result<()> {
        let (n, cells) = (sources.ncols(), self.cells() as usize);
        // Each piece spreads on nodes of its own, which pays only when it has many points.
        let least = POINTS_PER_TASK + if sources.nrows() == 3 { cells / 64 } else { cells / 4 };
        let pieces = (n / least).clamp(1, (8 / weights.nrows().max(1)).max(1));
        let size = n.div_ceil(1 << pieces.ilog2());
        let channels = weights.outer_iter().zip(out.outer_iter_mut()).collect();
        let done = context.map_items(channels, |(weights, mut out)| {
            let points = sources.axis_chunks_iter(Axis(1), size);
            let pieces = points.zip(weights.axis_chunks_iter(Axis(0), size)).collect();
            let mut parts = context.map_items(pieces, |(points, weights)| {
                points::spread(self, &points, weights.as_slice().expect("contiguous values"))
            })?;
            let whole = parts.pop_if(|(_, part)| part.len() == cells);
            let mut values = whole.map_or_else(|| vec![0.0; cells], |(_, part)| part);
            parts
                .into_iter()
                .for_each(|(first, part)| add_scaled(&mut values[first..], 1.0, &part));
            blur::blur(&self.shape, &mut values, context)?;
            let blocks = targets.axis_chunks_iter(Axis(1), POINTS_PER_TASK);
            let tasks = blocks.zip(out.axis_chunks_iter_mut(Axis(1), POINTS_PER_TASK)).collect();
            context.map_items(tasks, |(at, out)| points::read(self, &values, &at, derivatives, out))
        })?;
        done.into_iter().try_for_each(|channel| channel.map(drop))
    }

    /// The cell along `axis` that is nearest to `z`, among those that points may lie in.
    fn cell(&self, axis: usize, z: f64) -> usize {
        let cell = z * CELLS_PER_BANDWIDTH - self.first_cell[axis];
        cell.clamp(0.0, self.shape[axis] - LANES as f64) as u32 as usize
    }

    /// The nodes that `points` may touch: on a solid grid, only some of the slabs.
    fn nodes_near(&self, points: &ArrayRef2<f64>) -> Range<usize> {
        let cells = self.cells() as usize;
        if points.nrows() < 3 {
            return 0..cells;
        }
        let (low, high) = extremes(points.row(0).to_slice().expect("contiguous values"));
        let slab = cells / self.shape[0] as usize;
        // One to spare, for rounding.
        slab * self.cell(0, low).saturating_sub(1)..cells.min(slab * (self.cell(0, high) + LANES))
    }

    /// The order of the points by their cells along the first two axes, and the points in it.
    fn in_order(&self, points: &ArrayRef2<f64>) -> (Vec<usize>, Array2<f64>) {
        let rows = self.shape[1] as usize;
        let key = |(&a, &b)| self.cell(0, a) * rows + self.cell(1, b);
        let keys: Vec<_> = points.row(0).into_iter().zip(points.row(1)).map(key).collect();
        let mut starts = vec![0; self.shape[0] as usize * rows + 1];
        keys.iter().for_each(|key| starts[key + 1] += 1);
        (1..starts.len()).for_each(|key| starts[key] += starts[key - 1]);
        let mut order = vec![0; keys.len()];
        for (i, key) in keys.into_iter().enumerate() {
            order[starts[key]] = i;
            starts[key] += 1;
        }
        let sorted = columns(points, &order);
        (order, sorted)
    }
}
