//! What the tests of a gene are given.

use std::ops::Range;

use ndarray::{Array1, ArrayView1, ArrayView2};

use super::adjust::Basis;

/// What the genes of one stretch of a chromosome share.
pub struct Region<'a> {
    /// One row a variant, in order of position, with nothing missing.
    pub dosages: ArrayView2<'a, f32>,
    /// One over the adjusted length of each variant, signed to count the minor allele.
    pub scales: &'a [f64],
    pub basis: Basis<'a>,
    /// Each sample's leverage under the covariates.
    pub leverage: Array1<f64>,
    /// The normal score of each whole and half rank.
    pub score_table: &'a [f64],
}

pub struct Settings {
    /// The most factors in a window.
    pub factors: usize,
    /// A window with more variants than this gives its factors from an evenly spaced subset.
    pub factor_variants: usize,
    pub permutations: usize,
}

pub struct Gene<'a> {
    /// The expression as given.
    pub raw: ArrayView1<'a, f64>,
    /// The expression on the scale of the slopes.
    pub response: ArrayView1<'a, f64>,
    /// The variants in each window, from the narrowest to the whole.
    pub windows: Vec<Range<usize>>,
    /// The relative weight of each variant in the whole window.
    pub prior: ArrayView1<'a, f64>,
    /// Set for a gene with so many ties that only permutations can calibrate it.
    pub seed: Option<u64>,
}
