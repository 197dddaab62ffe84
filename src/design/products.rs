//! Products of X with a thin matrix, tile by tile, each through the kernel that suits X's layout.

use ndarray::{Array2, ArrayRef2, ArrayView2, ArrayViewMut2, Axis, ShapeBuilder, s};

use super::source::{Centring, Data, Source, Span, Tile};
use crate::numeric::error::{Error, Result};
use crate::numeric::parallel::Context;
use crate::numeric::simd::LANES;
use crate::numeric::thin::{add_dots, add_thin};
use crate::numeric::vectors::{padded, padded_width, turned};

/// What the lanes of a pack hold.
#[derive(Clone, Copy, PartialEq)]
enum Lanes {
    /// Eight columns of the thin matrix. This suits short lines of X, and many columns.
    Thin,
    /// Eight values of a line of X, each of which adds to another row of the result.
    Kept,
    /// Eight values of a line of X, which all add to one row of the result.
    Summed,
}

/// A thin matrix, laid out to multiply X (if the `kept` axis is 0) or X'.
pub struct Multiplier {
    kept: Axis,
    lanes: Lanes,
    width: usize,
    by: Array2<f64>,
}

impl Multiplier {
    pub fn new(source: Source, kept: Axis, by: &ArrayRef2<f64>) -> Self {
        let ((n, p), width) = (source.dim(), by.ncols());
        let (length, along) = if source.by_rows() { (p, Axis(1)) } else { (n, Axis(0)) };
        let (lanes, by) = match kept == along {
            true if length >= 8 * LANES => (Lanes::Kept, by.to_owned()),
            false if length >= 24 * LANES && width <= LANES => (Lanes::Summed, turned(by)),
            _ => (Lanes::Thin, padded(by)),
        };
        Self { kept, lanes, width, by }
    }

    /// Zeros in which to sum `count` rows of the product.
    fn start(&self, count: usize) -> Array2<f64> {
        let width = if self.lanes == Lanes::Thin { padded_width(self.width) } else { self.width };
        Array2::zeros((count, width).set_f(self.lanes == Lanes::Kept))
    }

    /// Adds the product of the tile `x`, which lies `at` some place of X.
    pub fn add(&self, mut sums: ArrayViewMut2<f64>, x: ArrayView2<f64>, at: &Span) {
        let x = if self.kept == Axis(0) { x } else { x.reversed_axes() };
        let summed = at.along(Axis(1 - self.kept.0));
        match self.lanes {
            Lanes::Thin => add_thin(&mut sums, &x, &self.by.slice(s![summed, ..])),
            Lanes::Summed => add_dots(&mut sums, &x, &self.by.slice(s![.., summed])),
            Lanes::Kept => {
                add_thin(&mut sums.reversed_axes(), &self.by.slice(s![summed, ..]).t(), &x.t());
            }
        }
    }
}

/// One pass over X, in which `add` gives each tile to the multipliers, who keep the same axis.
pub fn products<const N: usize>(
    source: Source,
    multipliers: [&Multiplier; N],
    context: Context,
    add: impl Fn([ArrayViewMut2<f64>; N], &Span, &mut Tile) + Sync,
) -> Result<[Array2<f64>; N]> {
    let (kept, (n, p)) = (multipliers[0].kept, source.dim());
    let start = |count| multipliers.map(|multiplier| multiplier.start(count));
    let parts = source.fold(kept, context, start, |sums, own, span, tile| {
        add(sums.each_mut().map(|sums| sums.slice_mut(s![own.clone(), ..])), span, tile);
    })?;
    Ok(std::array::from_fn(|k| {
        let Multiplier { width, lanes, .. } = *multipliers[k];
        let shape = (if kept == Axis(0) { n } else { p }, width);
        let mut total = Array2::zeros(shape.set_f(lanes == Lanes::Kept));
        for (range, sums) in &parts {
            let mut total = total.slice_mut(s![range.clone(), ..]);
            total += &sums[k].slice(s![.., ..width]);
        }
        if lanes == Lanes::Kept { turned(&total.t()) } else { total }
    }))
}

/// The product of `by` with X as `centring` shows it, or with its transpose.
pub fn tiled_product(
    source: Source,
    centring: Centring,
    kept: Axis,
    by: &ArrayRef2<f64>,
    context: Context,
) -> Result<Array2<f64>> {
    let by = Multiplier::new(source, kept, by);
    let [out] = products(source, [&by], context, |[sums], span, tile| {
        source.read(span, centring, tile);
        by.add(sums, tile.view(), span);
    })?;
    Ok(out)
}

/// `(x − mean − remainder) weights`, for new rows `x`.
pub fn centred_product(
    x: Data,
    mean: &[f64],
    remainder: &[f64],
    weights: &ArrayRef2<f64>,
    context: Context,
) -> Result<Array2<f64>> {
    if [mean.len(), remainder.len(), weights.nrows()] != [x.dim().1; 3] {
        return Err(Error::Internal("the weights do not match the columns of X".into()));
    }
    let centring = Centring { mean, remainder, weight: &vec![1.0; mean.len()] };
    tiled_product(Source::new(x), centring, Axis(0), weights, context)
}
