//! What the factors say of a row of X: where it lies, how far from them, and what it lacks.

use ndarray::{Array1, Array2, ArrayRef1, ArrayRef2, Axis, s};

use crate::design::source::{Centring, Source};
use crate::design::{Data, Design};
use crate::numeric::error::{Error, Result};
use crate::numeric::linalg::{Cholesky, add_product, product};
use crate::numeric::parallel::Context;
use crate::numeric::thin::add_thin;
use crate::numeric::vectors::{add_scaled, dot, padded, square};
use crate::vectorized;

const VALUES_PER_TASK: usize = 1 << 16;

/// `(x − mean − remainder) weights`, with each centred value held within its column's limit.
pub fn bounded_product(
    x: Data,
    mean: &[f64],
    remainder: &[f64],
    limits: &ArrayRef1<f64>,
    weights: &ArrayRef2<f64>,
    context: Context,
) -> Result<Array2<f64>> {
    let inverse: Vec<_> = limits.iter().map(|&x| if x > 0.0 { x.recip() } else { 0.0 }).collect();
    let (source, centring) = (Source::new(x), Centring { mean, remainder, weight: &inverse });
    let by = padded(&(&weights.view() * &limits.view().insert_axis(Axis(1))));
    let zeros = |count| Array2::zeros((count, by.ncols()));
    let parts = source.fold(Axis(0), context, zeros, |sums, own, span, tile| {
        source.read(span, centring, tile);
        hold_within_one(tile.values());
        let by = by.slice(s![span.columns.clone(), ..]);
        add_thin(&mut sums.slice_mut(s![own, ..]), &tile.view(), &by);
    })?;
    let mut total = Array2::zeros((source.dim().0, weights.ncols()));
    for (range, sums) in parts {
        total.slice_mut(s![range, ..]).scaled_add(1.0, &sums.slice(s![.., ..weights.ncols()]));
    }
    Ok(total)
}

vectorized! {
    /// What is not finite becomes NaN, so that the caller still sees it.
    fn hold_within_one[_simd](values: &mut [f64]) {
        for value in values {
            *value = value.clamp(-1.0, 1.0) + 0.0 * *value;
        }
    }
}

/// The squared length of each row of X − HB', in the given `unit`.
pub fn residual_squares(
    design: &Design,
    factors: &ArrayRef2<f64>,
    loadings: &ArrayRef2<f64>,
    unit: f64,
    context: Context,
) -> Result<Array1<f64>> {
    let design = design.rescaled(unit.recip());
    let loadings = &loadings.view() / unit;
    let read = design.residual_reader(factors, &loadings);
    let zeros = |count| vec![0.0; count];
    let parts = design.source.fold(Axis(0), context, zeros, |sums, own, span, tile| {
        read(span, tile);
        let (sums, stride) = (&mut sums[own], tile.stride());
        if design.source.by_rows() {
            for (sum, row) in sums.iter_mut().zip(tile.values().chunks(stride)) {
                *sum += dot(&row[..span.columns.len()], &row[..span.columns.len()]);
            }
        } else {
            square(tile.values());
            tile.values().chunks(stride).for_each(|column| add_scaled(sums, 1.0, column));
        }
    })?;
    let mut total = Array1::zeros(design.dim().0);
    for (range, sums) in parts {
        total.slice_mut(s![range]).scaled_add(1.0, &Array1::from(sums));
    }
    Ok(total)
}

/// x = mean + explained·z + loadings·h + noise, with h standard normal.
pub struct FactorModel<'a> {
    pub mean: &'a ArrayRef1<f64>,
    pub explained: &'a ArrayRef2<f64>,
    pub loadings: &'a ArrayRef2<f64>,
    /// One over each column's noise; 0 for a column that says nothing of h.
    pub weights: &'a ArrayRef1<f64>,
}

impl FactorModel<'_> {
    /// Replaces each missing value by its mean given the rest of its row, and the row's z.
    pub fn fill(
        &self,
        x: &mut ArrayRef2<f64>,
        missing: &ArrayRef2<bool>,
        z: &ArrayRef2<f64>,
        context: Context,
    ) -> Result<()> {
        let (p, q) = self.loadings.dim();
        let whitened = &self.loadings.view() * &self.weights.view().insert_axis(Axis(1));
        let information = product(&whitened.t(), &whitened) + Array2::<f64>::eye(q);
        let height = (VALUES_PER_TASK / p).max(8);
        let blocks = x.axis_chunks_iter_mut(Axis(0), height).enumerate().collect();
        let done = context.map_items(blocks, |(k, mut x)| {
            let rows = s![k * height..k * height + x.nrows(), ..];
            let missing = missing.slice(rows);
            let expected = product(&z.slice(rows), &self.explained.t()) + self.mean.view();
            let mut seen = (&x - &expected) * self.weights.view();
            seen.zip_mut_with(&missing, |x, &lacks| *x = if lacks { 0.0 } else { *x });
            let evidence = product(&seen, &whitened);
            for (i, lacks) in missing.outer_iter().enumerate() {
                let columns: Vec<_> = (0..p).filter(|&j| lacks[j]).collect();
                if columns.is_empty() {
                    continue;
                }
                let (lost, mut own) = (whitened.select(Axis(0), &columns), information.clone());
                add_product(&mut own, -1.0, &lost.t(), &lost);
                // What the subtraction may have lost to rounding.
                own.diag_mut().scaled_add(1e-13, &information.diag());
                let failed = || Error::Internal("a row's factors could not be solved".into());
                let factors =
                    Cholesky::new(&own).ok_or_else(failed)?.solve_vector(&evidence.row(i));
                for j in columns {
                    x[[i, j]] = expected[[i, j]] + self.loadings.row(j).dot(&factors);
                }
            }
            Ok(())
        })?;
        done.into_iter().collect()
    }
}
