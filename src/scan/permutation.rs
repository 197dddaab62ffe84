//! Calibrates the nested-window test by permutation, for expression with many ties.

use std::collections::HashMap;

use ndarray::{Array1, Array2, ArrayRef1, ArrayRef2, s};

use super::adjust::Basis;
use super::nested::{Locus, combine};
use super::window::single_product;
use crate::numeric::error::Result;
use crate::numeric::parallel::Context;

const BATCH: usize = 96;
const TILE_VARIANTS: usize = 128;
/// With this many permutations as extreme as the data, more would add little.
const ENOUGH_HITS: usize = 24;
/// Under this many, the count gives way to a curve fitted to the most extreme permutations.
const FEW_HITS: usize = 8;
const TAIL_SIZE: usize = 32;
/// A fitted p-value under this one is significant whatever further permutations would say.
const DECISIVE: f64 = 1e-4;

/// The chance of an analytic p-value as small as `observed`, when `scores` are shuffled.
///
/// The covariates are projected out after each shuffle.
pub fn calibrate(
    context: Context,
    locus: &Locus,
    basis: Basis,
    scores: &ArrayRef1<f64>,
    observed: f64,
    permutations: usize,
    seed: u64,
) -> Result<f64> {
    let mut random = SplitMix(seed);
    let mut shuffled = scores.to_vec();
    let mut null = Vec::new();
    let distinct = Distinct::new(locus, scores);
    loop {
        context.check()?;
        let mut responses = Array2::zeros((BATCH, scores.len()));
        for mut row in responses.rows_mut() {
            random.shuffle(&mut shuffled);
            row.assign(&ndarray::aview1(&shuffled));
        }
        let responses = basis.directions(responses);
        null.extend(combine(&locus.tests(&responses, &distinct.sums(locus, &responses))));
        // The slack covers the rough quantiles, so that an exact tie counts.
        let hits = null.iter().filter(|&&p| p <= observed * 1.005).count();
        let counted = (hits + 1) as f64 / (null.len() + 1) as f64;
        let p = if hits < FEW_HITS { extrapolate(&mut null, observed, hits) } else { None };
        let p = p.unwrap_or(counted);
        if hits >= ENOUGH_HITS || p < DECISIVE || null.len() >= permutations {
            return Ok(p);
        }
    }
}

/// The variants of a locus without their exact copies, which hard calls have many of.
struct Distinct {
    rows: Vec<usize>,
    /// The scale of each, and the weight of all its copies.
    terms: Vec<(f64, f64)>,
}

impl Distinct {
    /// Copies have the same product with any `probe`, which makes them quick to find.
    fn new(locus: &Locus, probe: &ArrayRef1<f64>) -> Self {
        let (mut rows, mut terms) = (Vec::new(), Vec::<(f64, f64)>::new());
        let mut seen = HashMap::with_capacity(locus.scales.len());
        for (j, key) in locus.correlations(probe).iter().enumerate() {
            let k = *seen.entry(key.to_bits()).or_insert(rows.len());
            if k < rows.len() && locus.dosages.row(rows[k]) == locus.dosages.row(j) {
                terms[k].1 += locus.prior[j];
            } else {
                rows.push(j);
                terms.push((locus.scales[j], locus.prior[j]));
            }
        }
        Self { rows, terms }
    }

    /// For each response, the weighted sum of the variants' Cauchy quantiles.
    fn sums(&self, locus: &Locus, responses: &ArrayRef2<f64>) -> Array1<f64> {
        let columns = Array2::from_shape_fn(responses.t().dim(), |(i, b)| responses[[b, i]] as f32);
        let mut sums = vec![0.0; responses.nrows()];
        let mut tile = Array2::zeros((TILE_VARIANTS, responses.ncols()));
        for (rows, terms) in self.rows.chunks(TILE_VARIANTS).zip(self.terms.chunks(TILE_VARIANTS)) {
            for (mut target, &j) in tile.rows_mut().into_iter().zip(rows) {
                let source = locus.dosages.row(j).to_slice().expect("row-major");
                target.as_slice_mut().expect("row-major").copy_from_slice(source);
            }
            let products = single_product(tile.slice(s![..rows.len(), ..]), columns.view());
            for (row, &(scale, weight)) in products.rows().into_iter().zip(terms) {
                locus.tail.add_rough(row.as_slice().expect("row-major"), scale, weight, &mut sums);
            }
        }
        sums.into()
    }
}

/// Fits an exponential tail to √(−ln p), which is on the scale of a z score. A sum of bounded
/// scores has a lighter tail than that, so the result errs on the large side.
fn extrapolate(null: &mut [f64], observed: f64, hits: usize) -> Option<f64> {
    null.sort_unstable_by(f64::total_cmp);
    let size = |p: f64| (-p.ln()).sqrt();
    let threshold = size(null[TAIL_SIZE]);
    let excess: f64 = null[..TAIL_SIZE].iter().map(|&p| size(p) - threshold).sum();
    let total = (null.len() + 1) as f64;
    // This is the predictive law, which allows for the error of the fitted rate.
    let beyond = (1.0 + (size(observed) - threshold) / excess).powi(-(TAIL_SIZE as i32));
    let p = (TAIL_SIZE + 1) as f64 / total * beyond;
    (excess > 0.1).then_some(p.max(hits as f64 / total).max(observed))
}

/// Steele, Lea and Flood's SplitMix64 generator.
struct SplitMix(u64);

impl SplitMix {
    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let z = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let z = (z ^ (z >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
        z ^ (z >> 31)
    }

    fn shuffle(&mut self, values: &mut [f64]) {
        for i in 1..values.len() {
            let j = (u128::from(self.next()) * (i as u128 + 1)) >> 64;
            values.swap(i, j as usize);
        }
    }
}
