//! Cuts a pass over X into tiles, and spreads them over threads.

use std::ops::Range;

use ndarray::Axis;

use super::source::{Data, Source, Span, Tile};
use crate::numeric::error::Result;
use crate::numeric::parallel::Context;
use crate::numeric::vectors::padded_width;

/// A tile is at most this long in the direction in which X is contiguous.
const TILE_LENGTH: usize = 512;
const TILE_LINES: usize = 32;
/// A task reads at least this many values, and a pass has at most `MAX_TASKS` tasks.
const TASK_SIZE: usize = 1 << 17;
const MAX_TASKS: usize = 64;
/// Another set of sums costs as much as many lines, most of all in memory that is new to the process.
const LINES_PER_SUM: usize = 192;

impl Data<'_> {
    /// How many of `threads` are worth waking for a few passes.
    pub fn useful_threads(&self, threads: usize) -> usize {
        let (n, p) = self.dim();
        if n * p < 2 * TASK_SIZE { 1 } else { threads }
    }
}

impl Source<'_> {
    /// Folds every tile into the sums of its task, and returns each task's range along `kept` with
    /// its sums. The tasks depend on the shape alone, and several may share a range.
    pub fn fold<T: Send>(
        &self,
        kept: Axis,
        context: Context,
        start: impl Fn(usize) -> T + Sync,
        add: impl Fn(&mut T, Range<usize>, &Span, &mut Tile) + Sync,
    ) -> Result<Vec<(Range<usize>, T)>> {
        let ((n, p), by_rows) = (self.dim(), self.by_rows());
        let (lines, length) = if by_rows { (n, p) } else { (p, n) };
        let span = |lines, along| match by_rows {
            true => Span { rows: lines, columns: along },
            false => Span { rows: along, columns: lines },
        };
        // Cut the kept axis first, since that needs no second set of sums, but keep lines long.
        let tasks = 1 << (n * p / TASK_SIZE).clamp(1, MAX_TASKS).ilog2();
        let (down, across) = if by_rows == (kept == Axis(0)) {
            let down = (lines / TILE_LINES).clamp(1, tasks);
            (down, tasks / down)
        } else {
            let across = 1 << (length / TILE_LENGTH).clamp(1, tasks).ilog2();
            (1 << (lines / LINES_PER_SUM).clamp(1, tasks / across).ilog2(), across)
        };
        let tasks: Vec<_> = parts(0..lines, down)
            .flat_map(|lines| parts(0..length, across).map(move |along| (lines.clone(), along)))
            .collect();
        let sums = context.map_items(tasks, |(lines, along)| {
            let range = span(lines.clone(), along.clone()).along(kept);
            let (mut sums, mut tile) = (start(range.len()), Tile::default());
            let height = TILE_LINES * (TILE_LENGTH / 4 / padded_width(along.len())).max(1);
            for lines in pieces(lines, height) {
                context.check()?;
                for along in parts(along.clone(), along.len().div_ceil(TILE_LENGTH)) {
                    let span = span(lines.clone(), along);
                    let own = span.along(kept);
                    add(
                        &mut sums,
                        own.start - range.start..own.end - range.start,
                        &span,
                        &mut tile,
                    );
                }
            }
            Ok((range, sums))
        })?;
        sums.into_iter().collect()
    }
}

/// `range` in pieces of `size`.
pub fn pieces(range: Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> {
    range.clone().step_by(size).map(move |start| start..range.end.min(start + size))
}

/// `range` in at most `count` pieces of about equal size, all but the last of whole packs.
pub fn parts(range: Range<usize>, count: usize) -> impl Iterator<Item = Range<usize>> {
    let size = padded_width(range.len().div_ceil(count.max(1)).max(1));
    pieces(range, size)
}
