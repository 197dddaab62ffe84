//! The few B-splines that are not zero at each sample, in blocks that tasks share out.

use std::ops::Range;

use ndarray::{Array2, ArrayRef2, ArrayViewMut2, s};

use super::knots::{Knots, Splines};
use crate::numeric::error::Result;
use crate::numeric::parallel::Context;

pub struct Blocks {
    size: usize,
    list: Vec<Block>,
}

impl Blocks {
    /// An even number of blocks, or one, whose size depends on n alone.
    pub fn new(knots: &Knots, indices: &ArrayRef2<f64>, context: Context) -> Result<Self> {
        let n = indices.ncols();
        let size =
            n.div_ceil((2 * (n / 512)).clamp(1, (n / 2048).next_multiple_of(2).max(8))).max(1);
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

    /// The sums of the `parts` over the blocks, in their order.
    pub fn total<const N: usize>(
        &self,
        parts: impl Fn(&Block) -> [Array2<f64>; N] + Sync,
        context: Context,
    ) -> Result<[Array2<f64>; N]> {
        let add = |mut sums: [Array2<f64>; N], parts: [Array2<f64>; N]| {
            sums.iter_mut().zip(&parts).for_each(|(sum, part)| *sum += part);
            sums
        };
        let parts = context.map(self.list.len(), |k| parts(&self.list[k]))?;
        Ok(parts.into_iter().reduce(add).expect("at least one sample"))
    }
}

/// The non-zero B-splines at a run of samples.
pub struct Block {
    pub samples: Range<usize>,
    /// B-splines along one index.
    pub(super) size: usize,
    /// Along the first of two indices; empty when there is one.
    pub(super) down: Vec<Splines>,
    /// Along the last index.
    pub(super) along: Vec<Splines>,
}

impl Block {
    pub(super) fn new(knots: &Knots, indices: &ArrayRef2<f64>, samples: Range<usize>) -> Self {
        let axis = |a: usize| knots.splines(a, &indices.slice(s![a, samples.clone()]).to_vec());
        let down = if indices.nrows() == 2 { axis(0) } else { Vec::new() };
        let along = axis(indices.nrows() - 1);
        Self { samples, size: knots.segments + 3, down, along }
    }

    pub fn indices(&self) -> usize {
        if self.down.is_empty() { 1 } else { 2 }
    }

    pub fn width(&self) -> usize {
        self.size.pow(self.indices() as u32)
    }
}
