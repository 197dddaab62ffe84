//! Passes over dosages: one row a variant, in single precision, with NaN for a missing call.

use ndarray::{ArrayView2, Axis};

use crate::numeric::error::Result;
use crate::numeric::parallel::Context;
use crate::numeric::simd::LANES;
use crate::vectorized;

const ROWS_PER_TASK: usize = 1024;

/// Of one variant's dosages, those that are not missing.
pub struct Summary {
    pub called: f64,
    pub sum: f64,
    pub squares: f64,
    /// The greatest less the least.
    pub range: f64,
    /// The number above ½.
    pub with_alt: f64,
    /// The number below 1½.
    pub with_ref: f64,
    pub sum_with_alt: f64,
}

/// The least that a common variant has of each.
pub struct Common {
    pub maf: f64,
    pub call_rate: f64,
    pub range: f64,
}

impl Common {
    pub fn holds(&self, row: &[f32]) -> bool {
        let Summary { called, sum, range, .. } = summarize_row(row);
        let af = sum / (2.0 * called);
        let is_called = called >= self.call_rate * row.len() as f64;
        is_called && af.min(1.0 - af) >= self.maf && range >= self.range
    }
}

pub fn summarize(context: Context, dosages: ArrayView2<f32>) -> Result<Vec<Summary>> {
    let tasks = dosages.axis_chunks_iter(Axis(0), ROWS_PER_TASK).collect();
    let parts = context.map_items(tasks, |part| {
        let rows = part.rows().into_iter();
        rows.map(|row| summarize_row(row.as_slice().expect("row-major"))).collect::<Vec<_>>()
    })?;
    Ok(parts.into_iter().flatten().collect())
}

vectorized! {
    fn summarize_row[_simd](row: &[f32]) -> Summary {
        let (mut called, mut above, mut below) = (0u32, 0u32, 0u32);
        // Dosages are not negative, so their bits sort as they do, and integers vectorise freely.
        let (mut least, mut greatest) = (u32::MAX, 0);
        for &x in row {
            let bits = x.abs().to_bits();
            called += u32::from(!x.is_nan());
            above += u32::from(x > 0.5);
            below += u32::from(x < 1.5);
            least = least.min(bits);
            greatest = greatest.max(if x.is_nan() { 0 } else { bits });
        }
        let (mut sum, mut squares, mut upper) = ([0.0; LANES], [0.0; LANES], [0.0; LANES]);
        let (groups, rest) = row.as_chunks::<LANES>();
        let mut last = [0.0; LANES];
        last[..rest.len()].copy_from_slice(rest);
        for groups in [groups, &[last]] {
            for group in groups {
                for k in 0..LANES {
                    let x = f64::from(if group[k] > 0.0 { group[k] } else { 0.0 });
                    sum[k] += x;
                    squares[k] += x * x;
                    upper[k] += if x > 0.5 { x } else { 0.0 };
                }
            }
        }
        let [sum, squares, upper] = [sum, squares, upper].map(|lanes| lanes.iter().sum());
        let [least, greatest] = [least, greatest].map(|bits| f64::from(f32::from_bits(bits)));
        let [called, with_alt, with_ref] = [called, above, below].map(f64::from);
        Summary { called, sum, squares, range: greatest - least, with_alt, with_ref, sum_with_alt: upper }
    }
}

vectorized! {
    /// The skewness and the kurtosis of a variant with no missing call.
    pub fn shape[_simd](row: &[f32]) -> [f64; 2] {
        // About a whole dosage, hard calls have exact sums.
        let centre = row[0].round();
        let (groups, rest) = row.as_chunks::<16>();
        let mut last = [centre; 16];
        last[..rest.len()].copy_from_slice(rest);
        let mut sums = [[0.0f32; 16]; 4];
        for groups in [groups, &[last]] {
            for group in groups {
                for k in 0..16 {
                    let x = group[k] - centre;
                    sums[0][k] += x;
                    sums[1][k] += x * x;
                    sums[2][k] += x * x * x;
                    sums[3][k] += (x * x) * (x * x);
                }
            }
        }
        let mut moments = [0.0; 4];
        for (moment, sums) in moments.iter_mut().zip(sums) {
            *moment = f64::from(sums.iter().sum::<f32>()) / row.len() as f64;
        }
        let [mean, second, third, fourth] = moments;
        let (square, variance) = (mean * mean, (second - mean * mean).max(1e-12));
        [
            (third - mean * (3.0 * second - 2.0 * square)) / (variance * variance.sqrt()),
            (fourth - 4.0 * mean * third + square * (6.0 * second - 3.0 * square)) / (variance * variance),
        ]
    }
}
