//! Linear weights that predict expression: the posterior mean under a sum of single effects
//! (Wang, Sarkar, Carbonetto and Stephens 2020), with a prior for the place and size of each.

use ndarray::{Array1, Array2, ArrayRef1, ArrayView1, ArrayView2};

use super::adjust::{Basis, normalize};
use super::dosages::products;
use super::window::single_product;
use crate::numeric::simd::{LANES, Pack};
use crate::vectorized;

/// In screening, evidence beyond this χ² counts for no more, so that the variants in LD with one
/// strong signal leave room for the rest.
const SCREENING_CAP: f64 = 30.0;

pub struct Model {
    /// How many variants pass the screen.
    pub candidates: usize,
    pub effects: usize,
    pub sweeps: usize,
    /// The share of the variance that an effect may explain, and its prior chance. The chance
    /// that is left over is that of no effect.
    pub sizes: Vec<(f64, f64)>,
}

pub struct Training<'a> {
    /// Every sample's dosages, and about one over each variant's adjusted length.
    pub dosages: ArrayView2<'a, f32>,
    pub scales: ArrayView1<'a, f64>,
    pub prior: ArrayView1<'a, f64>,
    /// The samples to learn from, to which `basis` and the adjusted `response` belong.
    pub samples: &'a [usize],
    pub basis: Basis<'a>,
    pub response: ArrayView1<'a, f64>,
}

/// The variants chosen, in order, and their weights for each allele and for unit length.
pub fn train(data: &Training, model: &Model) -> (Vec<usize>, Array1<f64>, Array1<f64>) {
    let dimension = data.basis.degrees_of_freedom() as f64;
    let mut response = data.response.to_owned();
    let length = normalize(&mut response);
    let chosen = screen(data, &response, dimension, model.candidates);

    let mut rows = Array2::zeros((chosen.len(), data.samples.len()));
    for (mut row, &j) in rows.rows_mut().into_iter().zip(&chosen) {
        let dosages = data.dosages.row(j);
        row.iter_mut().zip(data.samples).for_each(|(x, &i)| *x = f64::from(dosages[i]));
    }
    data.basis.project(&mut rows);
    let mut scales = Array1::zeros(chosen.len());
    for (mut row, scale) in rows.rows_mut().into_iter().zip(&mut scales) {
        // A rare variant may have no carrier among these samples.
        match normalize(&mut row) {
            size if size > 1e-3 => *scale = length / size,
            _ => row.fill(0.0),
        }
    }
    let total = data.prior.sum();
    let prior = chosen.iter().map(|&j| data.prior[j] / total).collect();
    let rows = rows.mapv(|x| x as f32);
    let (ld, correlations) =
        (single_product(rows.view(), rows.t()), products(rows.view(), &response));
    let effects = posterior_mean(ld.view(), &correlations, &prior, dimension, model);
    (chosen, &effects * &scales, effects)
}

fn screen(data: &Training, response: &ArrayRef1<f64>, dimension: f64, count: usize) -> Vec<usize> {
    let mut padded = Array1::zeros(data.dosages.ncols());
    data.samples.iter().zip(response).for_each(|(&i, &y)| padded[i] = y);
    let mut merit = products(data.dosages, &padded) * data.scales;
    merit.zip_mut_with(&data.prior, |r, prior| {
        let evidence = dimension * *r * *r;
        let capped = evidence.min(SCREENING_CAP) + (evidence / SCREENING_CAP).max(1.0).ln();
        *r = prior.ln() + 0.25 * capped + 0.01 * evidence;
    });
    let mut order: Vec<usize> = (0..merit.len()).collect();
    if count < order.len() {
        order.select_nth_unstable_by(count, |&a, &b| merit[b].total_cmp(&merit[a]).then(a.cmp(&b)));
        order.truncate(count);
    }
    order.sort_unstable();
    order
}

/// Refits each effect in turn to what the others leave. Everything has length one.
fn posterior_mean(
    ld: ArrayView2<f32>,
    correlations: &ArrayRef1<f64>,
    prior: &Array1<f64>,
    dimension: f64,
    model: &Model,
) -> Array1<f64> {
    let count = correlations.len();
    let no_effect = 1.0 - model.sizes.iter().map(|size| size.1).sum::<f64>();
    let mut effects = Array2::<f64>::zeros((model.effects, count));
    let mut fitted = effects.clone();
    let mut left = correlations.to_owned();
    let mut total = Array1::zeros(count);
    for _ in 0..model.sweeps {
        let noise = (1.0 - total.dot(correlations)).max(0.05) / dimension;
        for (mut effect, mut fitted) in effects.rows_mut().into_iter().zip(fitted.rows_mut()) {
            left += &fitted;
            let evidence = left.mapv(|z| 0.5 * z * z / noise);
            let shrink = |share: f64| share * dimension / (1.0 + share * dimension);
            let greatest = model.sizes.iter().fold(0.0, |a: f64, size| a.max(shrink(size.0)));
            let offset = greatest * evidence.fold(0.0, |a: f64, b| a.max(*b));
            let mut mass = no_effect * (-offset).exp();
            effect.fill(0.0);
            for &(share, chance) in &model.sizes {
                let (shrink, chance) = (shrink(share), chance * (1.0 - shrink(share)).sqrt());
                let mut odds = evidence.mapv(|x| shrink * x - offset).to_vec();
                exponentiate(&mut odds);
                for j in 0..count {
                    let weight = chance * prior[j] * odds[j];
                    mass += weight;
                    effect[j] += weight * shrink * left[j];
                }
            }
            effect /= mass;
            fitted.assign(&products(ld, &effect));
            left -= &fitted;
        }
        total = effects.sum_axis(ndarray::Axis(0));
    }
    total
}

vectorized! {
    fn exponentiate[simd](values: &mut [f64]) {
        let (groups, rest) = values.as_chunks_mut::<LANES>();
        for group in groups {
            *group = Pack::new(simd, *group).exp().lanes;
        }
        rest.iter_mut().for_each(|x| *x = x.max(-300.0).exp());
    }
}
