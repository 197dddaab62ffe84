//! Regressions of scores of y on the factors and on their products. They need no fit.

use ndarray::{Array1, Array2, ArrayRef2, ArrayView1, Axis, s};

use super::signs::SignFlips;
use crate::numeric::error::Result;
use crate::numeric::linalg::{Cholesky, add_product, product, symmetric_eigen};
use crate::numeric::parallel::Context;
use crate::numeric::thin::weighted_dots;
use crate::numeric::vectors::{times_each_row, turned};
use crate::stats::adjustment::project_out;
use crate::stats::groups::Groups;

const BLOCK: usize = 1024;

/// One set of features, with projection matrix P and A = P − (k/n) I.
#[derive(Default)]
pub struct Regression {
    /// k, the rank of the features.
    pub rank: usize,
    /// s'Ps for each score s.
    pub explained: Vec<f64>,
    /// Empty unless asked for.
    pub shape: Shape,
    /// For each score, if there are groups.
    pub flips: Vec<SignFlips>,
    /// The same for what the features leave of each score.
    pub residual_flips: Vec<SignFlips>,
}

/// What the null distribution needs where the scores are not normal.
#[derive(Default)]
pub struct Shape {
    /// Σ_i A_ii s_i² for each score s: the part of s'Ps that is due to leverage alone.
    pub own: Vec<f64>,
    /// Σ A_ii², Σ A_ii³, and Σ P_ij³ over i ≠ j.
    pub sums: [f64; 3],
}

pub struct Test<'a> {
    /// q × n, whitened and free of the covariates.
    pub factors: &'a ArrayRef2<f64>,
    /// The covariates' orthonormal, centred basis, n × c.
    pub basis: &'a ArrayRef2<f64>,
    /// Undoes the shrinking of each sample by the covariates' projection.
    pub residual_scale: &'a ndarray::ArrayRef1<f64>,
    /// The pairs of factors whose products are features.
    pub pairs: &'a [(usize, usize)],
    /// One row for each score, of unit length and free of the covariates.
    pub scores: &'a ArrayRef2<f64>,
    pub with_shape: bool,
    /// With these, the null distribution comes from each group's own sums.
    pub groups: Option<&'a Groups>,
}

impl Test<'_> {
    /// On the factors, and then on what their products add.
    pub fn run(&self, context: Context) -> Result<[Regression; 2]> {
        let (q, n) = self.factors.dim();
        let linear = self.factors / (n as f64).sqrt();
        // Taming the factors keeps a few far samples from owning the products.
        let tame = times_each_row(self.factors, self.residual_scale)
            .mapv_into(|h| h / (1.0 + h * h / 6.0).sqrt());
        // Rows: the products, then all that is to be removed from them, then the scores.
        let (k, known) = (self.pairs.len(), 1 + q + self.basis.ncols());
        let rows = |range: std::ops::Range<usize>| {
            let mut rows = Array2::zeros((k + known + self.scores.nrows(), range.len()));
            let tame = tame.slice(s![.., range.clone()]);
            for (mut row, &(a, b)) in rows.outer_iter_mut().zip(self.pairs) {
                ndarray::azip!((x in &mut row, &a in tame.row(a), &b in tame.row(b)) *x = a * b);
            }
            rows.row_mut(k).fill((n as f64).sqrt().recip());
            rows.slice_mut(s![k + 1..=k + q, ..]).assign(&linear.slice(s![.., range.clone()]));
            rows.slice_mut(s![k + q + 1..k + known, ..])
                .assign(&self.basis.slice(s![range.clone(), ..]).t());
            rows.slice_mut(s![k + known.., ..]).assign(&self.scores.slice(s![.., range]));
            rows
        };
        let sums = context.map(n.div_ceil(BLOCK), |block| {
            let rows = rows(block * BLOCK..n.min((block + 1) * BLOCK));
            product(&rows.slice(s![..k + 1 + q, ..]), &rows.t())
        })?;
        let sums = sums.into_iter().reduce(|sum, part| sum + part).expect("at least one sample");
        let (overlap, on_factors) =
            (sums.slice(s![..k, k..k + known]), sums.slice(s![k + 1.., k + known..]));
        let mut gram = sums.slice(s![..k, ..k]).to_owned();
        add_product(&mut gram, -1.0, &overlap, &overlap.t());
        let mut on_products = sums.slice(s![..k, k + known..]).to_owned();
        add_product(&mut on_products, -1.0, &overlap.slice(s![.., 1..=q]), &on_factors);
        let whitening = whitening(&gram, 1e-7 * n as f64)?;
        let rank = whitening.nrows();

        let explained =
            |coordinates: &ArrayRef2<f64>| coordinates.pow2().sum_axis(Axis(0)).to_vec();
        let mut first =
            Regression { rank: q, explained: explained(&on_factors), ..Default::default() };
        let mut second = Regression {
            rank,
            explained: explained(&product(&whitening, &on_products)),
            ..Default::default()
        };
        if self.with_shape || self.groups.is_some() {
            let map = ndarray::concatenate![Axis(1), whitening, -product(&whitening, &overlap)];
            let features = context.fill_columns((rank, n), BLOCK, |range, mut out| {
                add_product(&mut out, 1.0, &map, &rows(range).slice(s![..k + known, ..]));
            })?;
            for (found, features) in [(&mut first, &linear), (&mut second, &features)] {
                let Some(groups) = self.groups else {
                    found.shape = self.shape(features, context)?;
                    continue;
                };
                let rows = turned(features);
                let flips =
                    |score: ArrayView1<f64>| SignFlips::new(&groups.row_sums(&rows, &score));
                found.flips = self.scores.outer_iter().map(flips).collect();
                let mut residuals = self.scores.to_owned();
                project_out(&features.t(), &mut residuals.view_mut().reversed_axes());
                found.residual_flips = residuals.outer_iter().map(flips).collect();
            }
        }
        Ok([first, second])
    }

    /// `features` has orthonormal rows.
    fn shape(&self, features: &Array2<f64>, context: Context) -> Result<Shape> {
        let (k, n) = features.dim();
        let leverage = features.pow2().sum_axis(Axis(0));
        let residual_scale = self.residual_scale.pow2();
        let excess: Array1<f64> =
            &leverage - k as f64 / (n - self.basis.ncols()) as f64 / &residual_scale;
        Ok(Shape {
            own: self.scores.pow2().dot(&(&excess * &residual_scale)).to_vec(),
            sums: [
                excess.dot(&excess),
                excess.powi(3).sum(),
                cubes(features, context)? - leverage.powi(3).sum(),
            ],
        })
    }
}

/// W with W `gram` W' = I, which leaves out the eigenvalues under `least`.
fn whitening(gram: &Array2<f64>, least: f64) -> Result<Array2<f64>> {
    let full_rank = Cholesky::new(&(gram - least * Array2::<f64>::eye(gram.nrows())));
    if let Some(cholesky) = full_rank.and_then(|_| Cholesky::new(gram)) {
        return Ok(cholesky.whitening());
    }
    let (values, vectors) = symmetric_eigen(gram)?;
    let rank = values.iter().filter(|&&x| x > least).count();
    Ok((&vectors.slice(s![.., ..rank]) / &values.slice(s![..rank]).sqrt()).reversed_axes())
}

/// Σ P_ij³, from P itself or from the features' third moments, whichever is quicker.
fn cubes(features: &Array2<f64>, context: Context) -> Result<f64> {
    const STRIP: usize = 48;
    let (k, n) = features.dim();
    if n < k * k / 2 {
        let strip = |strip: usize| {
            let (start, end) = (strip * STRIP, n.min((strip + 1) * STRIP));
            let rows = features.slice(s![.., ..end]);
            let part = product(&rows.t(), &rows.slice(s![.., start..])).mapv_into(|x| x * x * x);
            part.sum() + part.slice(s![..start, ..]).sum()
        };
        return Ok(context.map(n.div_ceil(STRIP), strip)?.into_iter().sum());
    }
    // The moments are symmetric, so those whose last index is the largest stand for the rest.
    let slab = |a: usize| {
        let lower = features.slice(s![..=a, ..]);
        let moments = weighted_dots(&lower, &features.row(a), &lower);
        let copies =
            |(b, c): (usize, usize)| [3.0, 1.5, 1.0][usize::from(b == a) + usize::from(c == a)];
        moments.indexed_iter().map(|(at, x)| copies(at) * x * x).sum::<f64>()
    };
    Ok(context.map(features.nrows(), slab)?.into_iter().sum())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cubes_match_the_whole_projection() {
        for shape in [(4, 30), (15, 101)] {
            let entry = |(j, i): (usize, usize)| ((i * i + 5 * j * i + j) as f64).sin().exp();
            let features = Array2::from_shape_fn(shape, entry);
            let expected = features.t().dot(&features).powi(3).sum();
            assert!((cubes(&features, Context::SERIAL).unwrap() / expected - 1.0).abs() < 1e-12);
        }
    }
}
