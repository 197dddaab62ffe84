//! Σ_i ρ(e_i) − g(v_i), less the penalties, as a function of the directions and both curves.
//!
//! Parameters are ordered: θ, the modes of m, the modes of g. Below, `f` and `h` run over (m, g).

use ndarray::{Array1, Array2, Array3, ArrayRef1, ArrayRef2, Axis, concatenate, s};

use super::block::{Block, Blocks};
use super::errors::{Errors, Residuals, by_columns};
use super::spline::SplineBasis;
use crate::numeric::error::Result;
use crate::numeric::linalg::{add_product, product};
use crate::numeric::parallel::Context;
use crate::numeric::vectors::padded;
use crate::solver::Sample;
use crate::solver::chart::{self, Chart};
use crate::solver::newton::{Expansion, Objective};
use crate::solver::sandwich::{Influence, inverse_rows};

#[derive(Clone)]
pub struct State {
    pub chart: Chart,
    pub coefficients: Array2<f64>,
}

pub struct Likelihood<'a> {
    sample: Sample<'a>,
    basis: SplineBasis,
    penalties: Array2<f64>,
    /// The variance of m at each sample, held fixed.
    mean_variances: Array1<f64>,
    errors: Errors<'a>,
}

/// The likelihood's terms at some indices and curves.
struct Terms {
    blocks: Blocks,
    splines: Array2<f64>,
    value: f64,
    /// Rows: the derivatives in m, g, mm, mg and gg; then the term itself.
    derivatives: Array2<f64>,
}

/// One block's terms, and how they change with the indices.
struct Local<'a> {
    block: &'a Block,
    terms: &'a Terms,
    /// `[f][a]`: ∂f/∂v_a.
    slopes: [Vec<Array1<f64>>; 2],
}

impl<'a> Local<'a> {
    fn new(block: &'a Block, terms: &'a Terms, d: usize) -> Self {
        let slopes =
            [0, 1].map(|f| (0..d).map(|a| block.evaluate(&terms.splines.row(f), &[a])).collect());
        Self { block, terms, slopes }
    }

    fn derivative(&self, row: usize) -> ndarray::ArrayView1<'a, f64> {
        self.terms.derivatives.slice(s![row, self.block.samples.clone()])
    }

    /// The derivative in v_a of the term (`row` 0), or of its derivative in m (2) or g (3).
    fn along(&self, row: usize, a: usize) -> Array1<f64> {
        &self.slopes[0][a] * &self.derivative(row) + &self.slopes[1][a] * &self.derivative(row + 1)
    }

    fn scores(&self) -> Array2<f64> {
        let mut scores = Array2::zeros((self.slopes[0].len(), self.block.samples.len()));
        scores.outer_iter_mut().enumerate().for_each(|(a, mut row)| row.assign(&self.along(0, a)));
        scores
    }

    fn curvature(&self, a: usize, b: usize) -> Array1<f64> {
        let part = |f: usize| {
            let own = self.block.evaluate(&self.terms.splines.row(f), &[a, b]) * self.derivative(f);
            own + self.along(2 + f, a) * &self.slopes[f][b]
        };
        part(0) + part(1)
    }

    /// The upper blocks of the Hessian in θ and the B-splines; then the gradient as one more row;
    /// then Σ scores v' in the rows after it.
    fn sums(&self, indices: &ArrayRef2<f64>, across: &ArrayRef2<f64>) -> Array2<f64> {
        let samples = s![.., self.block.samples.clone()];
        let (indices, across) = (indices.slice(samples), across.slice(samples));
        let (d, m, width) = (indices.nrows(), across.nrows(), self.block.width());
        let size = d * m + 2 * width;
        let curve = |f: usize| d * m + f * width..d * m + (f + 1) * width;
        let mut out = Array2::zeros((size + 1 + d, size));
        let (scores, rows) = (self.scores(), padded(&across.t()));
        out.slice_mut(s![size, ..d * m]).assign(&chart::gradient(&scores, &across));
        add_product(&mut out.slice_mut(s![size + 1.., ..d]), 1.0, &scores, &indices.t());
        for f in 0..2 {
            let first = self.derivative(f).to_owned();
            out.slice_mut(s![size, curve(f)]).assign(&self.block.project(&first, &[]));
            for h in f..2 {
                let gram = self.block.gram(&self.derivative(2 + f + h).to_owned());
                out.slice_mut(s![curve(f), curve(h)]).assign(&gram);
            }
            for a in 0..d {
                let mixed = self.block.project_rows(&self.along(2 + f, a), &first, a, &rows);
                out.slice_mut(s![a * m..(a + 1) * m, curve(f)])
                    .assign(&mixed.slice(s![.., ..m]).t());
            }
        }
        for (a, b) in (0..d).flat_map(|a| (a..d).map(move |b| (a, b))) {
            let mut block = out.slice_mut(s![a * m..(a + 1) * m, b * m..(b + 1) * m]);
            add_product(&mut block, 1.0, &(&across * &self.curvature(a, b)), &across.t());
        }
        out
    }
}

impl<'a> Likelihood<'a> {
    pub fn new(
        sample: Sample<'a>,
        basis: SplineBasis,
        penalties: Array2<f64>,
        mean_variances: Array1<f64>,
        errors: Errors<'a>,
    ) -> Self {
        Self { sample, basis, penalties, mean_variances, errors }
    }

    fn terms(
        &self,
        indices: &ArrayRef2<f64>,
        coefficients: &Array2<f64>,
        context: Context,
    ) -> Result<Terms> {
        let (blocks, splines) =
            (self.basis.blocks(indices, context)?, self.basis.expand(coefficients));
        let residuals = Residuals::of_all(&blocks, &splines, &self.sample.response, context)?;
        let rho = self.errors.log_density(&residuals.row(0), context)?;
        let column = |i: usize| {
            let [e, g, per_spread] = [0, 1, 2].map(|row| residuals[[row, i]]);
            let (slope, curvature) = (rho[[1, i]], rho[[2, i]]);
            let (floor, mixed) =
                (self.mean_variances[i] * per_spread * per_spread, curvature * e + slope);
            [
                -slope * per_spread,
                floor - slope * e - 1.0,
                curvature * per_spread * per_spread,
                mixed * per_spread,
                mixed * e - 2.0 * floor,
                rho[[0, i]] - g - 0.5 * floor,
            ]
        };
        let derivatives = by_columns(indices.ncols(), column, context)?;
        let value = derivatives.row(5).sum() - 0.5 * (coefficients.pow2() * &self.penalties).sum();
        Ok(Terms { blocks, splines, value, derivatives })
    }

    /// `part` of each block, which has `rows` rows, side by side.
    fn gather(
        &self,
        terms: &Terms,
        rows: usize,
        part: impl Fn(Local) -> Array2<f64> + Sync,
        context: Context,
    ) -> Result<Array2<f64>> {
        let d = self.basis.indices();
        terms.blocks.fill(
            rows,
            |block, mut out| out.assign(&part(Local::new(block, terms, d))),
            context,
        )
    }

    pub fn scores(
        &self,
        indices: &ArrayRef2<f64>,
        coefficients: &Array2<f64>,
        context: Context,
    ) -> Result<Array2<f64>> {
        self.gather(
            &self.terms(indices, coefficients, context)?,
            indices.nrows(),
            |local| local.scores(),
            context,
        )
    }

    pub fn influence(&self, state: &State, context: Context) -> Result<Influence> {
        let (expansion, terms, across) = self.evaluate(state, context)?;
        let (d, m, angles) = (self.basis.indices(), across.nrows(), expansion.angles);
        let (inverse, modes) = (inverse_rows(&expansion)?, self.basis.modes.orders.len());
        let of_curve = |f: usize| {
            self.basis.expand(&inverse.slice(s![.., angles + f * modes..angles + (f + 1) * modes]))
        };
        let (of_angles, of_curves) = (inverse.slice(s![.., ..angles]), [of_curve(0), of_curve(1)]);
        let parts = |local: Local| {
            let (scores, across) =
                (local.scores(), across.slice(s![.., local.block.samples.clone()]));
            let own = Array2::from_shape_fn((angles, across.ncols()), |(row, i)| {
                scores[[row / m, i]] * across[[row % m, i]]
            });
            let mut parts = product(&of_angles, &own);
            for (f, splines) in of_curves.iter().enumerate() {
                for (mut part, spline) in parts.outer_iter_mut().zip(splines.outer_iter()) {
                    part += &(local.block.evaluate(&spline, &[]) * local.derivative(f));
                }
            }
            (0..d * d).for_each(|k| {
                parts.push_row(local.curvature(k / d, k % d).view()).expect("rows of one length")
            });
            parts
        };
        let rows = self.gather(&terms, angles + d * d, parts, context)?;
        let curvatures =
            Array3::from_shape_fn((d, d, rows.ncols()), |(a, b, i)| rows[[angles + a * d + b, i]]);
        let influence =
            Influence::new(&state.chart, &rows.slice(s![..angles, ..]), of_angles.to_owned());
        Ok(influence.without_leverage(&across, &curvatures))
    }

    fn evaluate(&self, state: &State, context: Context) -> Result<(Expansion, Terms, Array2<f64>)> {
        let State { chart, coefficients } = state;
        let (indices, across) =
            (chart.indices(&self.sample.factors), chart.across(&self.sample.factors));
        let (d, angles) = (indices.nrows(), chart.parameters());
        let terms = self.terms(&indices, coefficients, context)?;
        let sums = terms
            .blocks
            .total(|block| Local::new(block, &terms, d).sums(&indices, &across), context)?;

        let (width, modes) = self.basis.modes.vectors.dim();
        let to_modes = |a: &ArrayRef2<f64>| {
            let curve = |f: usize| {
                product(
                    &a.slice(s![.., angles + f * width..angles + (f + 1) * width]),
                    &self.basis.modes.vectors,
                )
            };
            concatenate![Axis(1), a.slice(s![.., ..angles]), curve(0), curve(1)]
        };
        let size = sums.ncols();
        let half = to_modes(&sums.slice(s![..=size, ..]));
        let lower = to_modes(&half.slice(s![..size, ..]).t());
        let mut curvature =
            Array2::from_shape_fn(lower.raw_dim(), |(i, j)| -lower[[i.max(j), i.min(j)]]);
        let mut gradient = half.row(size).to_owned();
        for ((f, k), penalty) in self.penalties.indexed_iter() {
            let at = angles + f * modes + k;
            curvature[[at, at]] += penalty;
            gradient[at] -= penalty * coefficients[[f, k]];
        }
        let mut expansion =
            Expansion { value: terms.value, gradient, curvature, angles, indices: d };
        let score_moments = sums.slice(s![size + 1.., ..d]);
        chart::add_curvature(&mut expansion, &((&score_moments + &score_moments.t()) / 2.0));
        self.sample.prior.add_to(&mut expansion, chart);
        Ok((expansion, terms, across))
    }
}

impl Objective for Likelihood<'_> {
    type Point = State;

    fn expand(&self, state: &State, context: Context) -> Result<Expansion> {
        Ok(self.evaluate(state, context)?.0)
    }

    fn moved(&self, state: &State, step: &ArrayRef1<f64>) -> Result<State> {
        let mut coefficients = state.coefficients.clone();
        let steps = step.iter().skip(state.chart.parameters());
        coefficients.iter_mut().zip(steps).for_each(|(c, step)| *c += step);
        Ok(State { chart: state.chart.moved(step)?, coefficients })
    }
}
