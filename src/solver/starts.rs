//! Climbs the likelihood from several starts, since each moment estimator is blind to some links.

use ndarray::{Array2, ArrayRef2, Axis, concatenate};

use super::Sample;
use super::chart::{Chart, distance};
use super::moments::{Moment, Moments, leading, varying_effect};
use super::newton::{Limits, Maximum, maximize};
use super::ranks::{Likelihood, Rough};
use crate::numeric::error::Result;
use crate::numeric::linalg::{orthonormalize, product};
use crate::numeric::parallel::Context;

/// Starts nearer than this to an earlier start or peak lead to the same place.
const SAME_BASIN: f64 = 0.45;
/// A start this near to an earlier one is not worth a look.
const SAME_START: f64 = 0.1;

pub struct Multistart {
    pub slices: usize,
    /// How many starts to climb from, at most.
    pub climbs: usize,
    pub limits: Limits,
}

/// The best maximum with one index more than `known`, which may have no columns.
pub fn next_index(
    sample: Sample,
    known: &ArrayRef2<f64>,
    bandwidths: &[f64],
    search: &Multistart,
    context: Context,
) -> Result<Maximum<Array2<f64>>> {
    let (likelihood, starts) = context.join(
        || Likelihood::new(sample, bandwidths, context),
        || candidates(sample, known, search.slices),
    );
    let (likelihood, mut starts) = (likelihood?, starts?);
    if let Some(precisions) = sample.prior.0 {
        // The moments know nothing of the prior. A sample holds about one unit of information.
        let kept = precisions
            .mapv(|x| 1.0 / (1.0 + x / sample.response.len() as f64))
            .insert_axis(Axis(1));
        starts =
            starts.iter().map(|start| orthonormalize(&(start * &kept))).collect::<Result<_>>()?;
    }
    let valued =
        context.map_items(starts, |start| Ok((likelihood.value(&start, context)?, start)))?;
    let mut valued = valued.into_iter().collect::<Result<Vec<_>>>()?;
    valued.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut tops: Vec<Maximum<Chart>> = Vec::new();
    let mut visited: Vec<Array2<f64>> = Vec::new();
    for (value, start) in valued {
        // A start far below a peak already found seldom leads to a higher one.
        let hopeful = tops.iter().all(|top| value > 0.5 * top.value - 5.0);
        let fresh = visited.iter().all(|other| distance(other, &start) > SAME_BASIN);
        if hopeful && fresh && tops.len() < search.climbs {
            let rough = Rough { likelihood: &likelihood, known: &tops };
            let top = maximize(&rough, Chart::new(&start)?, search.limits, context)?;
            visited.extend([start, top.point.directions.clone()]);
            tops.push(top);
        }
    }
    tops.sort_by(|a, b| b.value.total_cmp(&a.value));
    let best = tops.swap_remove(0);
    let directions = likelihood.ordered(best.point.directions.clone(), context)?;
    Ok(best.map(|_| directions))
}

fn candidates(sample: Sample, known: &ArrayRef2<f64>, slices: usize) -> Result<Vec<Array2<f64>>> {
    let d = known.ncols() + 1;
    let moments = Moments::new(&sample.factors, &sample.response, slices);
    let kinds = [Moment::Sir, Moment::Directional, Moment::Phd];
    let mut matrices = kinds.map(|kind| moments.matrix(kind)).to_vec();
    // The eigenvectors of a zero eigenvalue are rounding error, as SIR's are for a binary response.
    let full_rank = |matrix: &Array2<f64>, directions: &Array2<f64>| {
        let last = directions.column(d - 1);
        matrix.dot(&last).dot(&last) > 1e-9 * matrix.diag().sum()
    };
    let mut starts = Vec::new();
    let mut offer = |matrix: &Array2<f64>, start: Array2<f64>| {
        let fresh = starts.iter().all(|other: &Array2<f64>| distance(other, &start) > SAME_START);
        if fresh && full_rank(matrix, &start) {
            starts.push(start);
        }
    };
    for matrix in &matrices {
        offer(matrix, leading(matrix, d)?);
    }
    let chart = Chart::new(known)?;
    if d > 1 {
        let (index, response) = (known.column(0).dot(&sample.factors), sample.response.to_owned());
        matrices.push(varying_effect(&sample.factors, &response, &index, slices));
        for matrix in &matrices {
            let rest = product(&product(&chart.complement.t(), matrix), &chart.complement);
            let next = product(&chart.complement, &leading(&rest, 1)?);
            offer(matrix, concatenate![Axis(1), known.view(), next]);
        }
    }
    if starts.is_empty() {
        let any = chart.complement.slice(ndarray::s![.., ..1]);
        starts.push(concatenate![Axis(1), known.view(), any]);
    }
    Ok(starts)
}
