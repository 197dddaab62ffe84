//! Tests whether the variants change the spread of expression, once their mean effects are out.

use ndarray::{Array1, Array2, ArrayRef1, ArrayRef2, Axis, stack};

use super::adjust::{normalize, rank_scores, remove};
use super::nested::{Locus, combine};
use super::region::Region;

const MEAN_VARIANTS: usize = 5;
const RANK_STEPS: usize = 2;
/// A variant enters the mean when z²/2, plus the log of its relative weight, passes this.
const ENTRY: f64 = 3.0;

/// The largest p-value over `scales`, whose rows are the same expression on different scales.
///
/// A shift on one scale changes the spread on any other, so only a change on all of them counts.
/// `first` holds the correlations of the variants with the first row, adjusted.
pub fn test(region: &Region, locus: &Locus, scales: &ArrayRef2<f64>, first: Array1<f64>) -> f64 {
    let mut residuals = region.basis.directions(scales.to_owned());
    let mut leverage = region.leverage.clone();
    let directions = mean_directions(region, locus, &residuals.row(0), first);
    for direction in &directions {
        leverage.zip_mut_with(direction, |h, x| *h += x * x);
    }
    let mut scores = Array2::zeros(residuals.raw_dim());
    for (mut scores, mut residual) in scores.rows_mut().into_iter().zip(residuals.rows_mut()) {
        remove_by_ranks(&mut residual, &directions, region.score_table);
        let sizes = ndarray::Zip::from(&residual).and(&leverage);
        let sizes = sizes.map_collect(|r, h| r.abs() / (1.0 - h).max(1e-8).sqrt());
        scores.assign(&rank_scores(&sizes, region.score_table));
        // A sample that the mean fits exactly says nothing of the spread.
        scores.zip_mut_with(&leverage, |score, h| *score *= f64::from(*h < 1.0 - 1e-8));
    }
    let tests = locus.window_tests(&region.basis.directions(scores));
    let pvalues = combine(&tests);
    // `max` passes over NaN, which would leave p = 0.
    assert!(!pvalues.iter().any(|p| p.is_nan()), "the spread test has no p-value");
    pvalues.fold(0.0, |a: f64, b| a.max(*b))
}

/// Centres `values` on their median, and on a rank-based fit to `directions`.
///
/// Under skewed noise, the error of a least-squares fit would pass for a change of spread.
fn remove_by_ranks(values: &mut ArrayRef1<f64>, directions: &[Array1<f64>], table: &[f64]) {
    directions.iter().for_each(|direction| remove(values, direction));
    let quantile = |values: &ArrayRef1<f64>, quarters: usize| {
        *values.to_vec().select_nth_unstable_by(quarters * values.len() / 4, f64::total_cmp).1
    };
    // A little under the standard deviation of normal values with these quartiles.
    let step = 0.6 * (quantile(values, 3) - quantile(values, 1));
    for _ in 0..if directions.is_empty() { 0 } else { RANK_STEPS } {
        let scores = rank_scores(values, table);
        for direction in directions {
            values.scaled_add(-step * scores.dot(direction), direction);
        }
    }
    *values -= quantile(values, 2);
}

/// Orthonormal vectors for the dosage and squared dosage of variants chosen one at a time.
fn mean_directions(
    region: &Region,
    locus: &Locus,
    response: &ArrayRef1<f64>,
    mut correlations: Array1<f64>,
) -> Vec<Array1<f64>> {
    let dimension = region.basis.degrees_of_freedom();
    let nearest = locus.prior.fold(0.0, |a: f64, b| a.max(*b));
    let mut residual = response.to_owned();
    let mut directions: Vec<Array1<f64>> = Vec::new();
    for step in 0..MEAN_VARIANTS.min(dimension / 8) {
        if step > 0 {
            normalize(&mut residual);
            correlations = locus.correlations(&residual);
        }
        let mut best = (ENTRY, None);
        for (j, (r, weight)) in correlations.iter().zip(&locus.prior).enumerate() {
            let evidence = 0.5 * dimension as f64 * r * r;
            // The weight can only lower it, so most variants need no logarithm.
            if evidence > best.0 {
                let evidence = evidence + (weight / nearest).ln();
                if evidence > best.0 + 1e-9 {
                    best = (evidence, Some(j));
                }
            }
        }
        let Some(j) = best.1 else { break };
        let dosage = locus.dosages.row(j).mapv(f64::from);
        let mut terms = stack![Axis(0), dosage, dosage.pow2()];
        region.basis.project(&mut terms);
        for term in terms.rows() {
            let mut direction = term.to_owned();
            directions.iter().for_each(|earlier| remove(&mut direction, earlier));
            if normalize(&mut direction) > 1e-3 {
                remove(&mut residual, &direction);
                directions.push(direction);
            }
        }
    }
    directions
}
