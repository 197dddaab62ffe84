//! Products with the Gram matrix in one pass over X: a panel is used twice while it is in the cache.

use std::ops::Range;
use std::sync::LazyLock;

use ndarray::{Array2, ArrayRef2, ArrayView2, Axis, s};

use crate::design::Design;
use crate::design::source::{Span, Tile};
use crate::design::tasks::{parts, pieces};
use crate::numeric::error::Result;
use crate::numeric::parallel::Context;
use crate::numeric::thin::{add_dots, add_thin_and_fetch};
use crate::numeric::vectors::times_each_row;

/// With up to this many values, X is copied once, and a pass is bound by arithmetic. Where X could
/// be read in place, the copy pays only at half of that.
pub const SMALL: usize = 1 << 20;
/// A panel has about this many values, and lines of at least this length.
const PANEL: usize = 1 << 15;
const SHORTEST_LINE: usize = 128;
/// No larger panel stays in the cache.
const LARGEST_PANEL: usize = 3 << 15;
/// Removing more covariates than this from each panel costs more than a second pass.
const FEW_COVARIATES: usize = 8;
const MAX_TASKS: usize = 32;

/// X, cut along its longer side. In a panel, the rows are the shorter side.
pub struct Panels<'a, 'b> {
    design: &'a Design<'b>,
    ranges: Vec<Range<usize>>,
    /// Every panel, once a small X has been read.
    kept: Vec<Tile>,
    /// Each pass over those starts where the last ended, with what is still in the cache.
    backwards: bool,
}

impl<'a, 'b> Panels<'a, 'b> {
    /// `None` where two passes are quicker.
    pub fn new(design: &'a Design<'b>) -> Option<Self> {
        let (n, p) = design.dim();
        let (size, whole_lines) = (n.min(p), design.source.by_rows() == (n > p));
        let width = (PANEL / size).max(if whole_lines { 24 } else { SHORTEST_LINE });
        let ranges = parts(0..n.max(p), n.max(p).div_ceil(width)).collect();
        let panels = Self { design, ranges, kept: Vec::new(), backwards: false };
        // One pass that copies is slower than two that do not.
        let no_new_copy = panels.in_place().is_some() || design.in_place().is_none();
        let few = design.covariate_count() <= FEW_COVARIATES;
        let streams = size * width <= LARGEST_PANEL && no_new_copy && few;
        (panels.is_small() || streams).then_some(panels)
    }

    fn is_small(&self) -> bool {
        let (n, p) = self.design.dim();
        n * p <= if self.design.in_place().is_some() { SMALL / 2 } else { SMALL }
    }

    /// A tall X that needs only centring and scaling, which can then be done to the vectors.
    fn in_place(&self) -> Option<ArrayView2<'b, f64>> {
        let (n, p) = self.design.dim();
        let suits = n > p && !self.is_small() && self.design.covariate_count() == 0;
        self.design.in_place().filter(|_| suits)
    }

    /// The product with each row of `v`, as rows.
    pub fn times(&mut self, v: &ArrayRef2<f64>, context: Context) -> Result<Array2<f64>> {
        let (design, (n, p)) = (self.design, self.design.dim());
        if let Some(x) = self.in_place() {
            let v = times_each_row(v, &design.weight);
            let offsets = v.dot(&design.columns().mean) + v.dot(&design.columns().remainder);
            let add = |k: usize, _: &mut Tile, sums: &mut Array2<f64>| {
                let panel = x.slice(s![self.ranges[k].clone(), ..]).reversed_axes();
                let mut there = forward(&v, panel);
                there -= &offsets.view().insert_axis(Axis(1));
                let next = panel.ncols() as isize * panel.strides()[1];
                back(sums, &there, panel, Some(next));
            };
            return Ok(times_each_row(&self.sum(v.dim(), add, context)?, &design.weight));
        }
        let reader = LazyLock::new(|| design.reader());
        let read = |k: usize, tile: &mut Tile| {
            let own = self.ranges[k].clone();
            let (rows, columns) = if n <= p { (0..n, own) } else { (own, 0..p) };
            reader(&Span { rows, columns }, tile);
        };
        if self.is_small() && self.kept.is_empty() {
            self.kept = context.map(self.ranges.len(), |k| {
                let mut tile = Tile::default();
                read(k, &mut tile);
                tile
            })?;
        }
        self.backwards = !self.backwards && !self.kept.is_empty();
        let add = |k: usize, spare: &mut Tile, sums: &mut Array2<f64>| {
            let k = if self.backwards { self.kept.len() - 1 - k } else { k };
            if self.kept.is_empty() {
                read(k, spare);
            }
            let tile = self.kept.get(k).unwrap_or(spare).view();
            let panel = if n <= p { tile } else { tile.reversed_axes() };
            back(sums, &forward(v, panel), panel, None);
        };
        self.sum(v.dim(), add, context)
    }

    /// The total of what `add` gives for each panel. It is lent a tile to work in.
    fn sum(
        &self,
        shape: (usize, usize),
        add: impl Fn(usize, &mut Tile, &mut Array2<f64>) + Sync,
        context: Context,
    ) -> Result<Array2<f64>> {
        let ((n, p), count) = (self.design.dim(), self.ranges.len());
        let size = count.div_ceil((n * p / (4 * PANEL)).clamp(1, MAX_TASKS));
        let sums = context.map_items(pieces(0..count, size).collect(), |panels| {
            let (mut sums, mut spare) = (Array2::zeros(shape), Tile::default());
            panels.for_each(|k| add(k, &mut spare, &mut sums));
            sums
        })?;
        Ok(sums.into_iter().reduce(|sum, part| sum + part).expect("X is not empty"))
    }
}

/// `thin · panel`.
fn forward(thin: &ArrayRef2<f64>, panel: ArrayView2<f64>) -> Array2<f64> {
    let mut out = Array2::zeros((thin.nrows(), panel.ncols()));
    back(&mut out, thin, panel.t(), None);
    out
}

/// `out += thin · panel'`, through the kernel that suits the panel's layout. `next` is how far on
/// the next panel lies.
fn back(out: &mut Array2<f64>, thin: &ArrayRef2<f64>, panel: ArrayView2<f64>, next: Option<isize>) {
    const LINES: usize = 64;
    if panel.strides()[0] == 1 {
        let runs =
            thin.axis_chunks_iter(Axis(1), LINES).zip(panel.axis_chunks_iter(Axis(1), LINES));
        runs.for_each(|(thin, lines)| add_thin_and_fetch(out, &thin, &lines.t(), next));
    } else {
        let mut turned = Array2::zeros((out.ncols(), out.nrows()));
        add_dots(&mut turned, &panel, thin);
        *out += &turned.t();
    }
}
