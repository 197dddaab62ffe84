//! The Gram matrix of a design on its smaller side, as an operator and as a matrix.

use faer::linalg::matmul::triangular::{BlockStructure, matmul};
use faer::{Accum, Par};
use ndarray::{Array2, ArrayRef2, ArrayView2, ArrayViewMut2, Axis, s};

use super::panels::{Panels, SMALL};
use crate::design::Design;
use crate::design::source::{Span, Tile};
use crate::design::tasks::{parts, pieces};
use crate::numeric::error::Result;
use crate::numeric::linalg::{add_product, as_faer, as_faer_mut};
use crate::numeric::parallel::Context;
use crate::numeric::simd::LANES;
use crate::numeric::thin::{add_dots, add_thin};
use crate::numeric::vectors::turned;

/// The matrix is summed over runs of this many rows or columns of X.
const DEPTH: usize = 256;
/// A task adds a run to this many rows of a large matrix.
const STRIP: usize = 192;

/// XX' if n ≤ p, else X'X.
pub struct Gram<'a, 'b> {
    design: &'a Design<'b>,
    panels: Option<Panels<'a, 'b>>,
    matrix: Option<Array2<f64>>,
}

impl<'a, 'b> Gram<'a, 'b> {
    pub fn new(design: &'a Design<'b>) -> Self {
        Self { design, panels: Panels::new(design), matrix: None }
    }

    pub fn on_rows(&self) -> bool {
        self.design.dim().0 <= self.design.dim().1
    }

    pub fn size(&self) -> usize {
        self.design.dim().0.min(self.design.dim().1)
    }

    /// Whether the matrix is small, or small beside X.
    pub fn fits(&self) -> bool {
        8 * self.size().pow(2) <= (self.design.source.bytes() / 4).max(256 << 20)
    }

    /// At least `count` vectors, and more where they cost next to nothing.
    pub fn block_width(&self, count: usize) -> usize {
        match count {
            ..=LANES => count.max(4).next_multiple_of(2),
            _ => count.next_multiple_of(LANES),
        }
    }

    /// A narrower block would wait for memory, and a wider one needs more arithmetic in all.
    pub fn best_width(&self) -> usize {
        self.passes().0
    }

    /// That width, and what reading a value of X costs in the multiply-adds of a thin product.
    fn passes(&self) -> (usize, f64) {
        match (self.design.dim(), &self.panels) {
            ((n, p), _) if n * p <= SMALL => (4, 0.5),
            (_, Some(_)) => (LANES, 1.0),
            (_, None) => (2 * LANES, 4.0),
        }
    }

    /// Forms the matrix if that makes `steps` more products with `width` vectors cheaper, and says
    /// whether reducing it whole is cheaper still.
    pub fn expect(&mut self, steps: f64, width: usize, context: Context) -> Result<bool> {
        let ((n, p), size, width) = (self.design.dim(), self.size() as f64, width as f64);
        // Costs in those multiply-adds. The upkeep is a step's work on the basis.
        let (reading, upkeep) = (self.passes().1, 600.0 * size * width);
        let through_x = steps * (2.0 * (n * p) as f64 * (width + reading) + upkeep);
        let through_matrix = steps * (size * size * (width + 1.0) + upkeep);
        let whole = size * size * (0.7 * size + 60.0);
        let forming = (n * p) as f64 * (0.35 * size + 12.0);
        if self.fits() && forming + through_matrix.min(whole) < through_x {
            self.matrix(context)?;
        }
        Ok(self.matrix.is_some() && whole < through_matrix)
    }

    /// Vectors on the smaller side, from p×k weights of the columns.
    pub fn start_from(&self, weights: Array2<f64>, context: Context) -> Result<Array2<f64>> {
        if self.on_rows() { self.design.times(&weights, context) } else { Ok(weights) }
    }

    /// The product with each row of `v`, as rows.
    pub fn times(&mut self, v: &ArrayRef2<f64>, context: Context) -> Result<Array2<f64>> {
        if let Some(panels) = &mut self.panels {
            return panels.times(v, context);
        }
        let (x, columns) = (self.design, &turned(v));
        let product = match &self.matrix {
            Some(matrix) => {
                let mut out = Array2::zeros(columns.dim());
                let height = ((1 << 16) / self.size()).max(64).next_multiple_of(8);
                let strips = out.axis_chunks_iter_mut(Axis(0), height);
                let strips = strips.zip(matrix.axis_chunks_iter(Axis(0), height)).collect();
                context.map_items(strips, |(mut out, rows)| match v.nrows() {
                    ..=LANES => add_dots(&mut out, &rows, v),
                    _ => add_thin(&mut out, &rows, columns),
                })?;
                out
            }
            None if self.on_rows() => x.times(&x.transposed_times(columns, context)?, context)?,
            None => x.transposed_times(&x.times(columns, context)?, context)?,
        };
        Ok(turned(&product))
    }

    pub fn matrix(&mut self, context: Context) -> Result<&Array2<f64>> {
        self.panels = None;
        let matrix = match self.matrix.take() {
            Some(matrix) => matrix,
            None => self.form(context)?,
        };
        Ok(self.matrix.insert(matrix))
    }

    fn form(&self, context: Context) -> Result<Array2<f64>> {
        let ((n, p), size, on_rows) = (self.design.dim(), self.size(), self.on_rows());
        let read = self.design.reader();
        // A small matrix is summed in several copies at once; a large one a strip to a task.
        let copies = ((1 << 22) / size.pow(2)).min(n.max(p) / (2 * DEPTH)).clamp(1, 32);
        let copies = 1 << copies.ilog2();
        let height = if copies >= 16 || size <= 2 * STRIP { size } else { STRIP };
        let sums = context.map_items(parts(0..n.max(p), copies).collect(), |range| {
            let mut sum = Array2::zeros((size, size));
            let mut tiles: Vec<_> = pieces(0..size, height).map(|r| (r, Tile::default())).collect();
            for run in parts(range.clone(), range.len().div_ceil(DEPTH)) {
                context.map_items(tiles.iter_mut().collect(), |(strip, tile)| {
                    let (rows, columns) = (strip.clone(), run.clone());
                    let (rows, columns) = if on_rows { (rows, columns) } else { (columns, rows) };
                    read(&Span { rows, columns }, tile);
                })?;
                let views = tiles.iter().map(|(_, tile)| tile.view());
                let views: Vec<_> =
                    views.map(|x| if on_rows { x } else { x.reversed_axes() }).collect();
                let strips = sum.axis_chunks_iter_mut(Axis(0), height).enumerate().collect();
                context
                    .map_items(strips, |(k, strip)| add_strip(strip, k * height, &views[k..]))?;
            }
            Ok(sum)
        })?;
        let mut sums = sums.into_iter().collect::<Result<Vec<_>>>()?.into_iter();
        let mut matrix = sums.next().expect("X is not empty");
        sums.for_each(|sum| matrix += &sum);
        for block in pieces(0..size, 16) {
            for j in block.start..size {
                for i in block.start..block.end.min(j) {
                    matrix[(j, i)] = matrix[(i, j)];
                }
            }
        }
        Ok(matrix)
    }
}

/// Adds the products of the first block with every block to a strip, from its diagonal on.
fn add_strip(mut strip: ArrayViewMut2<f64>, mut start: usize, blocks: &[ArrayView2<f64>]) {
    use BlockStructure::{Rectangular, TriangularLower};
    for (k, block) in blocks.iter().enumerate() {
        let mut out = strip.slice_mut(s![.., start..start + block.nrows()]).reversed_axes();
        if k == 0 {
            let (out, x) = (as_faer_mut(&mut out), as_faer(block));
            let turned = x.transpose();
            matmul(
                out,
                TriangularLower,
                Accum::Add,
                x,
                Rectangular,
                turned,
                Rectangular,
                1.0,
                Par::Seq,
            );
        } else {
            add_product(&mut out, 1.0, block, &blocks[0].t());
        }
        start += block.nrows();
    }
}
