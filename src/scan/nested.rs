//! The nested-window test: factors of each window, and single variants weighted by distance.

use std::ops::Range;

use ndarray::{Array1, Array2, ArrayRef1, ArrayRef2, ArrayView2, Axis, s};

use super::dosages::products;
use super::region::{Gene, Region, Settings};
use super::tails::{CorrelationTail, cauchy_tail, to_cauchy};
use super::window::Factors;
use crate::numeric::error::Result;

/// The variants of one gene, ready to be tested against any response.
pub struct Locus<'a> {
    pub dosages: ArrayView2<'a, f32>,
    /// One over the adjusted length of each variant, signed to count the minor allele.
    pub scales: &'a [f64],
    /// The weights of the single variants, which sum to one.
    pub prior: Array1<f64>,
    /// `None` for a window that is empty, or that holds no more than the one before.
    windows: Vec<Option<Factors>>,
    pub tail: &'a CorrelationTail,
}

impl<'a> Locus<'a> {
    pub fn new(
        region: &'a Region,
        gene: &Gene,
        settings: &Settings,
        tail: &'a CorrelationTail,
    ) -> Result<Self> {
        let whole = gene.windows.last().expect("a gene has a window").clone();
        let mut windows = Vec::new();
        let mut before: Range<usize> = 0..0;
        for window in &gene.windows {
            let factors = (window.len() > before.len()).then(|| {
                let step = window.len().div_ceil(settings.factor_variants);
                let dosages = region.dosages.slice(s![window.clone();step, ..]);
                let scales: Vec<f64> =
                    window.clone().step_by(step).map(|j| region.scales[j]).collect();
                Factors::new(dosages, &scales, region.basis, settings.factors)
            });
            windows.push(factors.transpose()?);
            before = window.clone();
        }
        let prior = &gene.prior / gene.prior.sum();
        let dosages = region.dosages.slice(s![whole.clone(), ..]);
        Ok(Self { dosages, scales: &region.scales[whole], prior, windows, tail })
    }

    /// The correlation of each variant with an adjusted response of length one.
    pub fn correlations(&self, response: &ArrayRef1<f64>) -> Array1<f64> {
        products(self.dosages, response) * ndarray::aview1(self.scales)
    }

    /// One row for each response: the p-value of each window, or NaN.
    pub fn window_tests(&self, responses: &ArrayRef2<f64>) -> Array2<f64> {
        let mut out = Array2::from_elem((responses.nrows(), self.windows.len()), f64::NAN);
        for (mut column, factors) in out.columns_mut().into_iter().zip(&self.windows) {
            if let Some(factors) = factors {
                column.assign(&factors.test(responses));
            }
        }
        out
    }

    /// One row for each response: the windows' p-values, then that of the single variants,
    /// whose weighted Cauchy quantiles add up to `sums`.
    pub fn tests(&self, responses: &ArrayRef2<f64>, sums: &ArrayRef1<f64>) -> Array2<f64> {
        let mut out = self.window_tests(responses);
        out.push_column(sums.mapv(cauchy_tail).view()).expect("one entry a response");
        out
    }
}

/// Cauchy's combination, with equal weights, of the p-values in each row that are not NaN.
pub fn combine(tests: &ArrayRef2<f64>) -> Array1<f64> {
    tests.map_axis(Axis(1), |row| {
        let terms = row.iter().filter(|p| !p.is_nan()).map(|&p| to_cauchy(p));
        let (sum, count) = terms.fold((0.0, 0.0), |(sum, count), t| (sum + t, count + 1.0));
        cauchy_tail(sum / count)
    })
}
