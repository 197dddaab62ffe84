//! X seen as centred, scaled and free of the covariates, without a copy.

use std::borrow::Cow;

use ndarray::{Array1, Array2, ArrayRef1, ArrayRef2, ArrayView2, Axis, CowArray, Ix2, Zip, s};

use super::columns::Columns;
use super::products::{Multiplier, products, tiled_product};
use super::source::{Centring, Data, Source, Span, Tile};
use crate::numeric::error::{Error, Result};
use crate::numeric::parallel::Context;
use crate::numeric::thin::add_thin;
use crate::numeric::vectors::{beside, padded, square, turned};
use crate::stats::adjustment;
use crate::stats::rounding;

/// With means of at most this many standard deviations, centring after a product is accurate.
const SMALL_OFFSET: f64 = 8.0;

#[derive(Clone)]
pub struct Design<'a> {
    pub source: Source<'a>,
    columns: Cow<'a, Columns>,
    /// n×c, orthonormal and centred.
    pub(super) basis: CowArray<'a, f64, Ix2>,
    pub(super) scaled: bool,
    /// What each centred column is multiplied by: 0 for one that does not vary.
    pub weight: Array1<f64>,
    in_place: Option<ArrayView2<'a, f64>>,
}

impl<'a> Design<'a> {
    /// Measures the columns of `x`, which error messages call `name`. `basis` (n×c, perhaps with
    /// no column) spans the covariates, and is orthonormal and centred.
    pub fn new(
        x: Data<'a>,
        name: &str,
        basis: ArrayView2<f64>,
        scaled: bool,
        context: Context,
    ) -> Result<Self> {
        Self::measure(Source::new(x), name, &basis, scaled, context)
    }

    /// A design whose columns were measured before. It makes no pass over `x`.
    pub fn from_parts(
        x: Data<'a>,
        columns: Columns,
        basis: ArrayView2<'a, f64>,
        scaled: bool,
    ) -> Result<Self> {
        let ((n, p), c) = (x.dim(), &columns);
        let sizes = [c.mean.len(), c.remainder.len(), c.spread.len(), c.deviation.len()];
        if sizes != [p; 4] || basis.nrows() != n || c.explained.dim() != (p, basis.ncols()) {
            return Err(Error::Internal(
                "the parts of the design do not match the shape of X".into(),
            ));
        }
        Ok(Self::assemble(Source::new(x), columns, basis.into(), scaled))
    }

    fn assemble(
        source: Source<'a>,
        columns: Columns,
        basis: CowArray<'a, f64, Ix2>,
        scaled: bool,
    ) -> Self {
        let weight = columns.deviation.mapv(|s| if scaled { inverse(s) } else { (s > 0.0).into() });
        let near = Zip::from(&columns.mean).and(&columns.spread);
        let near = near.all(|mean, &spread| spread == 0.0 || mean.abs() <= SMALL_OFFSET * spread);
        let in_place = source.in_place().filter(|_| near);
        Self { source, columns: Cow::Owned(columns), basis, scaled, weight, in_place }
    }

    pub(super) fn measure(
        source: Source<'a>,
        name: &str,
        basis: &ArrayRef2<f64>,
        scaled: bool,
        context: Context,
    ) -> Result<Self> {
        let columns = Columns::measure(source, name, scaled, context)?;
        let design =
            Self::assemble(source, columns, Array2::zeros((source.dim().0, 0)).into(), scaled);
        if basis.ncols() == 0 {
            return Ok(design);
        }
        let design = design.without(basis, context)?;
        Ok(Self::assemble(source, design.columns.into_owned(), design.basis, scaled))
    }

    /// The design with the orthonormal, centred columns of `more` projected out too.
    pub fn without(mut self, more: &ArrayRef2<f64>, context: Context) -> Result<Self> {
        let (n, p) = self.dim();
        let live = self.weight.mapv(|w| f64::from(w != 0.0));
        let weight = std::mem::replace(&mut self.weight, live);
        let explained = self.transposed_times(more, context)?;
        self.basis = beside(&self.basis, more).into();
        self.columns.to_mut().explained = beside(&self.columns.explained, &explained);
        // What is left is measured afresh: a difference of squares would lose half the digits.
        self.weight *= &self.columns.spread.mapv(inverse);
        let (none, share) = (Array2::zeros((n, 0)), Array2::from_elem((n, 1), 1.0 / n as f64));
        let left = self.residual_moments(&none, &Array2::zeros((p, 0)), &share, &none, context)?.0;
        let columns = self.columns.to_mut();
        for j in 0..p {
            let (mean, spread) = (columns.mean[j], columns.spread[j]);
            let left = left[(j, 0)].sqrt() * spread;
            let varies = rounding::varies(left, mean, spread, self.source.column(j));
            columns.deviation[j] = if varies { left } else { 0.0 };
            self.weight[j] = if varies { weight[j] } else { 0.0 };
        }
        Ok(self)
    }

    /// The same design times `factor`.
    pub fn rescaled(&self, factor: f64) -> Design<'_> {
        Design {
            source: Source { data: self.source.data.reborrow(), subset: self.source.subset },
            columns: Cow::Borrowed(&self.columns),
            basis: self.basis.view().into(),
            scaled: self.scaled,
            weight: &self.weight * factor,
            in_place: self.in_place.map(ArrayView2::reborrow),
        }
    }

    pub fn dim(&self) -> (usize, usize) {
        self.source.dim()
    }

    pub fn columns(&self) -> &Columns {
        &self.columns
    }

    /// The number of independent covariates.
    pub fn covariate_count(&self) -> usize {
        self.basis.ncols()
    }

    /// X as the caller holds it, if it is accurate to centre after a product.
    pub fn in_place(&self) -> Option<ArrayView2<'a, f64>> {
        self.in_place
    }

    /// What each column is divided by: 1 unless the design is scaled and the column varies.
    pub fn scale(&self) -> Array1<f64> {
        self.columns.deviation.mapv(|s| if self.scaled && s > 0.0 { s } else { 1.0 })
    }

    /// The standard deviation of each column as the design shows it.
    pub fn deviations(&self) -> Array1<f64> {
        &self.columns.deviation * &self.weight
    }

    /// How many of `threads` are worth waking for a few passes over X.
    pub fn useful_threads(&self, threads: usize) -> usize {
        self.source.data.useful_threads(threads)
    }

    /// Centres the columns of `u` (n×k), and projects the covariates out of them.
    pub fn remove_covariates(&self, u: &mut ArrayRef2<f64>) {
        adjustment::remove(&self.basis, u);
    }

    /// The chosen columns as the design shows them, one in each row.
    pub fn gather(&self, chosen: &[usize]) -> Array2<f64> {
        let (Centring { mean, remainder, weight }, n) = (self.centring(), self.dim().0);
        let mut out = Array2::from_shape_fn((n, chosen.len()), |(i, k)| {
            let j = chosen[k];
            (self.source.get(i, j) - mean[j] - remainder[j]) * weight[j]
        });
        self.remove_covariates(&mut out);
        turned(&out)
    }

    /// X v, for `v` p×k.
    pub fn times(&self, v: &ArrayRef2<f64>, context: Context) -> Result<Array2<f64>> {
        let mut out = self.raw_product(Axis(0), v, context)?;
        self.remove_covariates(&mut out);
        Ok(out)
    }

    /// X'u, for `u` n×k.
    pub fn transposed_times(&self, u: &ArrayRef2<f64>, context: Context) -> Result<Array2<f64>> {
        let mut u = u.to_owned();
        self.remove_covariates(&mut u);
        self.raw_product(Axis(1), &u, context)
    }

    /// A product that sums over the axis which is not `kept`, right up to the projection.
    fn raw_product(
        &self,
        kept: Axis,
        by: &ArrayRef2<f64>,
        context: Context,
    ) -> Result<Array2<f64>> {
        let Some(x) = self.in_place else {
            return tiled_product(self.source, self.centring(), kept, by, context);
        };
        let mut by = by.to_owned();
        if kept == Axis(0) {
            scale_rows(&mut by, &self.weight);
        }
        let by = Multiplier::new(self.source, kept, &by);
        let [mut out] = products(self.source, [&by], context, |[sums], span, _| {
            by.add(sums, x.slice(s![span.rows.clone(), span.columns.clone()]), span);
        })?;
        if kept == Axis(1) {
            scale_rows(&mut out, &self.weight);
        }
        Ok(out)
    }

    fn centring(&self) -> Centring<'_> {
        let [mean, remainder, weight] = [&self.columns.mean, &self.columns.remainder, &self.weight]
            .map(|a| a.as_slice().expect("owned vectors are contiguous"));
        Centring { mean, remainder, weight }
    }

    /// A reader of tiles of X, which must start on whole packs.
    pub fn reader(&self) -> impl Fn(&Span, &mut Tile) + Sync {
        let (n, p) = self.dim();
        self.residual_reader(&Array2::zeros((n, 0)), &Array2::zeros((p, 0)))
    }

    /// The same for X − HB'.
    pub fn residual_reader(
        &self,
        h: &ArrayRef2<f64>,
        b: &ArrayRef2<f64>,
    ) -> impl Fn(&Span, &mut Tile) + Sync + use<'_, 'a> {
        let mut explained = self.columns.explained.clone();
        scale_rows(&mut explained, &self.weight);
        let (left, right) = (beside(&self.basis, h), -beside(&explained, b));
        let (axis, left, right) = match self.source.by_rows() {
            true => (0, left, padded(&right.t())),
            false => (1, right, padded(&left.t())),
        };
        move |span, tile| {
            self.source.read(span, self.centring(), tile);
            if left.ncols() > 0 {
                let (lines, along) = (span.along(Axis(axis)), span.along(Axis(1 - axis)));
                let right = right.slice(s![.., along.start..along.start + tile.stride()]);
                add_thin(&mut tile.lines(), &left.slice(s![lines, ..]), &right);
            }
        }
    }

    /// `((U∘U)'·square_weights, U'·weights)` for U = X − HB', in one pass over X.
    pub fn residual_moments(
        &self,
        h: &ArrayRef2<f64>,
        b: &ArrayRef2<f64>,
        square_weights: &ArrayRef2<f64>,
        weights: &ArrayRef2<f64>,
        context: Context,
    ) -> Result<(Array2<f64>, Array2<f64>)> {
        let read = self.residual_reader(h, b);
        let [squared, plain] =
            [square_weights, weights].map(|by| Multiplier::new(self.source, Axis(1), by));
        let sums =
            products(self.source, [&squared, &plain], context, |[first, second], span, tile| {
                read(span, tile);
                plain.add(second, tile.view(), span);
                square(tile.values());
                squared.add(first, tile.view(), span);
            })?;
        Ok(sums.into())
    }
}

fn inverse(x: f64) -> f64 {
    if x > 0.0 { x.recip() } else { 0.0 }
}

fn scale_rows(a: &mut Array2<f64>, by: &ArrayRef1<f64>) {
    let width = a.ncols().max(1);
    match a.as_slice_mut() {
        Some(a) => a
            .chunks_exact_mut(width)
            .zip(by)
            .for_each(|(row, by)| row.iter_mut().for_each(|x| *x *= by)),
        None => *a *= &by.view().insert_axis(Axis(1)),
    }
}
