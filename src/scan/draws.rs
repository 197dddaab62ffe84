//! The gene statistic of responses drawn under the null, for all the genes of a stretch at once.
//!
//! A product with each of `BASES` random directions is the costly step. The sum of four of them is
//! another such direction, and its product is the sum of theirs, so draws are made from those.

use std::ops::Range;

use ndarray::{Array2, ArrayView2};

use crate::numeric::error::Result;
use crate::numeric::parallel::Context;
use crate::numeric::simd::Simd;
use crate::vectorized;

pub const BASES: usize = 256;
/// Draw k of a round adds to base k those so many places on. No gap occurs twice, so no two draws
/// share more than one base.
const SHIFTS: [[usize; 3]; 8] = [
    [1, 4, 6],
    [7, 15, 24],
    [10, 21, 33],
    [13, 27, 43],
    [18, 37, 57],
    [22, 47, 73],
    [28, 59, 88],
    [32, 66, 101],
];
pub const DRAWS: usize = SHIFTS.len() * BASES;
/// The draws of the first rounds also give each window's largest correlation.
pub const MAXIMA: usize = 2 * BASES;
const TILE: usize = 12;
/// Sums are cut at multiples of this position, so that their bits do not depend on the stretch.
const TASK_BASES: i64 = 1 << 18;

type Round = [f32; BASES];

pub struct Window<'a> {
    pub first: usize,
    pub prior: &'a [f64],
}

/// One row a gene.
pub struct Draws {
    /// The prior mean of (eᵘ − 1) / u over the window, where u is z²/2.
    pub statistics: Array2<f32>,
    /// The largest squared correlation in the window.
    pub maxima: Array2<f32>,
}

/// Directions of length one, uniform in a space of `dimension`.
pub struct Directions {
    /// One row a sample, and one column a base: its products with dosages are correlations,
    /// but for the variant's length.
    columns: Vec<Round>,
    /// One over each draw's squared length, times `BASES` / dimension.
    scales: Vec<Round>,
    dimension: f32,
}

impl Directions {
    /// `pulled` holds the rows of `bases` as they act on dosages.
    pub fn new(bases: ArrayView2<f64>, pulled: ArrayView2<f64>, dimension: usize) -> Self {
        assert_eq!(bases.nrows(), BASES, "the number of bases is fixed");
        let columns = pulled.columns().into_iter().map(|c| std::array::from_fn(|k| c[k] as f32));
        let scale = |shifts: [usize; 3], k: usize| {
            let mut sum = bases.row(k).to_owned();
            shifts.iter().for_each(|shift| sum += &bases.row((k + shift) % BASES));
            (BASES as f64 / dimension as f64 / sum.dot(&sum)) as f32
        };
        let scales = SHIFTS.iter().map(|&shifts| std::array::from_fn(|k| scale(shifts, k)));
        Self { columns: columns.collect(), scales: scales.collect(), dimension: dimension as f32 }
    }
}

pub struct Variants<'a> {
    pub dosages: ArrayView2<'a, f32>,
    pub positions: &'a [i64],
    /// Any number that a variant's dosages alone decide, and that tells most variants apart.
    pub keys: &'a [f64],
}

pub fn draw(
    context: Context,
    variants: &Variants,
    directions: &Directions,
    windows: &[Window],
) -> Result<Draws> {
    let mut runs: Vec<Range<usize>> = Vec::new();
    for run in variants.positions.chunk_by(|a, b| a / TASK_BASES == b / TASK_BASES) {
        let first = runs.last().map_or(0, |before| before.end);
        runs.push(first..first + run.len());
    }
    let mut all = empty(windows.len());
    // A few runs at a time, as each holds sums for every gene that it touches.
    for runs in runs.chunks(32) {
        let parts = context.map_items(runs.to_vec(), |run| {
            let touches = |w: &Window| w.first < run.end && run.start < w.first + w.prior.len();
            let genes: Vec<usize> = (0..windows.len()).filter(|&g| touches(&windows[g])).collect();
            let own: Vec<&Window> = genes.iter().map(|&g| &windows[g]).collect();
            let mut part = empty(own.len());
            if !own.is_empty() {
                add_run(variants, run, directions, &own, &mut part);
            }
            (genes, part)
        })?;
        for (genes, part) in parts {
            for (k, g) in genes.into_iter().enumerate() {
                all.statistics.row_mut(g).zip_mut_with(&part.statistics.row(k), |a, b| *a += b);
                all.maxima.row_mut(g).zip_mut_with(&part.maxima.row(k), |a, b| *a = a.max(*b));
            }
        }
    }
    Ok(all)
}

fn empty(genes: usize) -> Draws {
    Draws { statistics: Array2::zeros((genes, DRAWS)), maxima: Array2::zeros((genes, MAXIMA)) }
}

/// Exact copies are worked out once. Their order is that of their keys, which no cut affects.
fn add_run(
    variants: &Variants,
    run: Range<usize>,
    directions: &Directions,
    windows: &[&Window],
    out: &mut Draws,
) {
    let (n, dosages) = (variants.dosages.ncols(), variants.dosages.to_slice().expect("row-major"));
    let row = |j: usize| &dosages[j * n..][..n];
    let bits = |j: usize| pulp::bytemuck::cast_slice::<f32, u8>(row(j));
    let compare = |&a: &usize, &b: &usize| {
        variants.keys[a].total_cmp(&variants.keys[b]).then_with(|| bits(a).cmp(bits(b)))
    };
    let mut order: Vec<usize> = run.collect();
    order.sort_by(compare);
    let distinct: Vec<&[usize]> = order.chunk_by(|a, b| compare(a, b).is_eq()).collect();

    let sums = out.statistics.as_slice_mut().expect("new").as_chunks_mut().0;
    let maxima = out.maxima.as_slice_mut().expect("new").as_chunks_mut().0;
    let mut products = [[0.0; 2 * BASES]; TILE];
    let (mut squares, mut factors) = ([[0.0; BASES]; TILE], [[0.0; BASES]; TILE]);
    let mut weights = vec![[0.0; TILE]; windows.len()];
    for tile in distinct.chunks(TILE) {
        for (weights, window) in weights.iter_mut().zip(windows) {
            let prior = |j: &usize| window.prior.get(j.wrapping_sub(window.first));
            *weights = [0.0; TILE];
            for (weight, copies) in weights.iter_mut().zip(tile) {
                *weight = copies.iter().filter_map(prior).sum::<f64>() as f32;
            }
        }
        let rows = std::array::from_fn(|j| row(tile[j.min(tile.len() - 1)][0]));
        correlate(&rows, &directions.columns, &mut products);
        for (round, (&shifts, scales)) in SHIFTS.iter().zip(&directions.scales).enumerate() {
            evaluate(&products, shifts, scales, directions.dimension, &mut squares, &mut factors);
            accumulate(&factors, &weights, &mut sums[round..]);
            if round < MAXIMA / BASES {
                keep_largest(&squares, &weights, &mut maxima[round..]);
            }
        }
    }
}

vectorized! {
    /// Each variant's products with the bases, scaled to length one, and then the same again.
    fn correlate[simd](tile: &[&[f32]; TILE], columns: &[Round], out: &mut [[f32; 2 * BASES]; TILE]) {
        // As many sums as there are registers for.
        if S::F32_LANES == 16 {
            multiply::<S, 4>(simd, tile, columns, out);
        } else {
            multiply::<S, 2>(simd, tile, columns, out);
        }
        for row in out {
            let mut sums = [f32::MIN_POSITIVE; 16];
            for group in row[..BASES].as_chunks::<16>().0 {
                for k in 0..16 {
                    sums[k] += group[k] * group[k];
                }
            }
            let scale = sums.iter().sum::<f32>().sqrt().recip();
            for k in 0..BASES {
                row[k] *= scale;
                row[BASES + k] = row[k];
            }
        }
    }
}

#[inline(always)]
fn multiply<S: Simd, const V: usize>(
    simd: S,
    tile: &[&[f32]; TILE],
    columns: &[Round],
    out: &mut [[f32; 2 * BASES]; TILE],
) {
    const R: usize = 6;
    let n = columns.len();
    for column in (0..BASES / S::F32_LANES).step_by(V) {
        for first in (0..TILE).step_by(R) {
            let mut rows = [tile[0]; R];
            for (r, row) in rows.iter_mut().enumerate() {
                *row = &tile[first + r][..n];
            }
            let mut sums = [[simd.splat_f32s(0.0); V]; R];
            for i in 0..n {
                let bases = &S::as_simd_f32s(&columns[i]).0[column..][..V];
                for r in 0..R {
                    let x = simd.splat_f32s(rows[r][i]);
                    for v in 0..V {
                        sums[r][v] = simd.mul_add_e_f32s(x, bases[v], sums[r][v]);
                    }
                }
            }
            for r in 0..R {
                S::as_mut_simd_f32s(&mut out[first + r]).0[column..][..V].copy_from_slice(&sums[r]);
            }
        }
    }
}

vectorized! {
    /// One round's squared correlations, and (eᵘ − 1) / u of each.
    fn evaluate[_simd](
        products: &[[f32; 2 * BASES]; TILE], shifts: [usize; 3], scales: &Round, dimension: f32,
        squares: &mut [Round; TILE], factors: &mut [Round; TILE],
    ) {
        for j in 0..TILE {
            let row = &products[j];
            let a = &row[shifts[0]..][..BASES];
            let b = &row[shifts[1]..][..BASES];
            let c = &row[shifts[2]..][..BASES];
            for k in 0..BASES {
                let sum = (row[k] + a[k]) + (b[k] + c[k]);
                let square = sum * sum * scales[k];
                squares[j][k] = if square < 0.999 { square } else { 0.999 };
                factors[j][k] = factor(squares[j][k], dimension);
            }
        }
    }
}

/// By series that hold to 0.1% as far as the draws are used, and that go on rising beyond.
#[inline(always)]
fn factor(square: f32, dimension: f32) -> f32 {
    // −ln(1 − r²) is twice the inverse hyperbolic tangent of this.
    let w = square / (2.0 - square);
    let w2 = w * w;
    let u = (dimension - 1.5) * w * (1.0 + w2 * (1.0 / 3.0 + w2 * (0.2 + w2 * 0.25)));
    // With e = (eˣ − 1) / x, doubling x multiplies e by 1 + x e / 2.
    let x = if u < 32.0 { u } else { 32.0 } / 16.0;
    let mut e = 1.0 + x * (0.5 + x * (1.0 / 6.0 + x * (1.0 / 24.0 + x * (1.0 / 110.0))));
    for half in [0.5, 1.0, 2.0, 4.0] {
        e += (half * x) * (e * e);
    }
    e
}

vectorized! {
    fn accumulate[simd](factors: &[Round; TILE], weights: &[[f32; TILE]], sums: &mut [Round]) {
        for (weights, sums) in weights.iter().zip(sums.iter_mut().step_by(SHIFTS.len())) {
            let mut wide = [simd.splat_f32s(0.0); TILE];
            for j in 0..TILE {
                wide[j] = simd.splat_f32s(weights[j]);
            }
            for (k, sum) in S::as_mut_simd_f32s(sums).0.iter_mut().enumerate() {
                let mut total = *sum;
                for j in 0..TILE {
                    total = simd.mul_add_e_f32s(wide[j], S::as_simd_f32s(&factors[j]).0[k], total);
                }
                *sum = total;
            }
        }
    }
}

vectorized! {
    fn keep_largest[_simd](squares: &[Round; TILE], weights: &[[f32; TILE]], maxima: &mut [Round]) {
        let mut whole = [0.0; BASES];
        for squares in squares {
            raise(&mut whole, squares);
        }
        for (weights, maxima) in weights.iter().zip(maxima.iter_mut().step_by(MAXIMA / BASES)) {
            if !weights.contains(&0.0) {
                raise(maxima, &whole);
                continue;
            }
            for j in 0..TILE {
                if weights[j] > 0.0 {
                    raise(maxima, &squares[j]);
                }
            }
        }
    }
}

#[inline(always)]
fn raise(maxima: &mut Round, values: &Round) {
    for k in 0..BASES {
        maxima[k] = if values[k] > maxima[k] { values[k] } else { maxima[k] };
    }
}

#[cfg(test)]
mod tests {
    use ndarray::{Axis, s};

    use super::*;
    use crate::numeric::simd::on_every_instruction_set;

    #[test]
    fn no_gap_occurs_twice() {
        let mut seen = std::collections::HashSet::new();
        for [a, b, c] in SHIFTS {
            for gap in [a, b, c, b - a, c - a, c - b] {
                assert!(gap < BASES / 2 && seen.insert(gap));
            }
        }
    }

    #[test]
    fn draws_match_scalar_arithmetic() {
        let (p, n) = (31, 40);
        let noise = |a: usize, b: usize| (((a * 7919 + b * 104_729) % 1009) as f64).powi(2).sin();
        let dosages = Array2::from_shape_fn((p, n), |(j, i)| (1.0 + noise(j % 13 + 300, i)) as f32);
        let bases = Array2::from_shape_fn((BASES, n), |(k, i)| noise(k, i) / 20f64.sqrt());
        let positions: Vec<i64> = (0..p as i64).map(|j| 15_000 * j).collect();
        let prior = [0.05; 20];
        let products = dosages.mapv(f64::from).dot(&bases.t());
        let keys: Vec<f64> = dosages.rows().into_iter().map(|row| row.sum().into()).collect();
        let variants = Variants { dosages: dosages.view(), positions: &positions, keys: &keys };
        on_every_instruction_set(|| {
            let directions = Directions::new(bases.view(), bases.view(), n);
            let windows = [Window { first: 0, prior: &prior }, Window { first: 11, prior: &prior }];
            let found = draw(Context::SERIAL, &variants, &directions, &windows);
            let found = found.unwrap();
            for b in (0..DRAWS).step_by(37) {
                let [x, y, z] = SHIFTS[b / BASES];
                let four = [0, x, y, z].map(|shift| (b + shift) % BASES);
                let length = bases.select(Axis(0), &four).sum_axis(Axis(0)).pow2().sum();
                let (mut sum, mut largest) = (0.0, 0f64);
                for row in products.slice(s![11.., ..]).rows() {
                    let product: f64 = four.iter().map(|&k| row[k]).sum();
                    let square = product.powi(2) / length / row.pow2().mean().unwrap() / n as f64;
                    let u = -(n as f64 - 1.5) / 2.0 * (-square).ln_1p();
                    (sum, largest) = (sum + 0.05 * u.exp_m1() / u, largest.max(square));
                }
                assert!((f64::from(found.statistics[[1, b]]) / sum - 1.0).abs() < 2e-3);
                assert!(b >= MAXIMA || (f64::from(found.maxima[[1, b]]) - largest).abs() < 1e-5);
            }
        });
    }
}
