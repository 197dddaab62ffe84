//! Every test of one gene.

use ndarray::{Array1, Axis, array, stack};

use super::adjust::{normalize, rank_scores};
use super::nested::{Locus, combine};
use super::region::{Gene, Region, Settings};
use super::tails::CorrelationTail;
use super::{permutation, spread};
use crate::numeric::error::{Error, Result};
use crate::numeric::parallel::Context;

pub struct Outcome {
    /// The correlation of each adjusted variant with the adjusted response.
    pub correlations: Array1<f64>,
    /// The length of the adjusted response.
    pub length: f64,
    /// The p-value of each window (NaN if it has no test), then that of the single variants.
    pub parts: Array1<f64>,
    pub pvalue: f64,
    /// NaN for a gene with many ties.
    pub spread: f64,
}

/// A gene that fails does so alone.
pub fn test_genes(
    context: Context,
    region: &Region,
    genes: &[Gene],
    settings: &Settings,
) -> Result<Vec<Result<Outcome>>> {
    let tail = CorrelationTail::new(region.basis.degrees_of_freedom());
    let outcomes = context.map(genes.len(), |i| {
        test_gene(
            context,
            region,
            &Locus::new(region, &genes[i], settings, &tail)?,
            &genes[i],
            settings,
        )
    })?;
    context.check()?;
    Ok(outcomes)
}

fn test_gene(
    context: Context,
    region: &Region,
    locus: &Locus,
    gene: &Gene,
    settings: &Settings,
) -> Result<Outcome> {
    let basis = region.basis;
    let centred = &gene.response - gene.response.mean().unwrap_or(0.0);
    // The second pass removes the rounding error of the first, which raw dosages would magnify.
    let mut residual = basis.residual(&basis.residual(&centred));
    let length = normalize(&mut residual);
    if length <= 1e-7 * centred.dot(&centred).sqrt() {
        return Err(Error::Input("explained by the covariates".into()));
    }
    let correlations = locus.correlations(&residual);

    // Covariates can leave heavy tails in a normal response, so the residual is ranked again.
    let ranked = if gene.seed.is_some() { gene.response } else { residual.view() };
    let scores = rank_scores(&ranked, region.score_table);
    let direction = basis.directions(scores.clone().insert_axis(Axis(0)));
    let quantiles = locus.correlations(&direction.row(0)).mapv(|r| locus.tail.cauchy(r));
    let tests = locus.tests(&direction, &array![quantiles.dot(&locus.prior)]);
    let mut pvalue = combine(&tests)[0];

    let mut spread = f64::NAN;
    if let Some(seed) = gene.seed {
        let count = settings.permutations;
        pvalue = permutation::calibrate(context, locus, basis, &scores, pvalue, count, seed)?;
    } else {
        // The response is one of the first two, and comes first.
        let mut scales = vec![gene.raw.to_owned(), rank_scores(&gene.raw, region.score_table)];
        if gene.response != gene.raw {
            scales.reverse();
        }
        if gene.raw.iter().all(|&y| y > 0.0) {
            scales.push(gene.raw.ln());
        }
        let scales: Vec<_> = scales.iter().map(|y| y.view()).collect();
        let scales = stack(Axis(0), &scales).expect("equal lengths");
        spread = spread::test(region, locus, &scales, correlations.clone());
    }
    Ok(Outcome { correlations, length, parts: tests.row(0).to_owned(), pvalue, spread })
}
