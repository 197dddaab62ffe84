//! Σ_i ρ(e_i) − g(v_i), less the penalties, as a function of the directions and both curves.
//!
//! Parameters are ordered: θ, the modes of m, the modes of g. Below, `f` and `h` run over (m, g).

use ndarray::{Array1, Array2, Array3, ArrayRef1, ArrayRef2, Axis, concatenate, s};

use super::block::Block;
use super::errors::{Errors, Residuals, by_columns};
use super::spline::SplineBasis;
use super::sums;
use super::terms::{Local, Terms};
use crate::numeric::error::Result;
use crate::numeric::linalg::{add_product, as_faer, as_faer_mut, product};
use crate::numeric::parallel::Context;
use crate::numeric::vectors::{padded, times_each_row, turned};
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
        terms.blocks.fill(
            rows,
            |block, mut out| out.assign(&part(Local::new(block, terms))),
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
        let (indices, terms) = self.at(state, context)?;
        let across = state.chart.across(&self.sample.factors);
        let expansion = self.expansion(state, &indices, &across, &terms, context)?;
        let (d, m, angles) = (self.basis.indices(), across.nrows(), expansion.angles);
        let (inverse, modes) = (inverse_rows(&expansion)?, self.basis.modes.orders.len());
        let of_curve = |f: usize| {
            let own = inverse.slice(s![.., angles + f * modes..angles + (f + 1) * modes]);
            padded(&self.basis.expand(&own))
        };
        let (of_angles, of_curves) = (inverse.slice(s![.., ..angles]), [of_curve(0), of_curve(1)]);
        let parts = |local: Local| {
            let (scores, across) =
                (local.scores(), across.slice(s![.., local.block.samples.clone()]));
            let mut through_curves = Array2::zeros((across.ncols(), of_curves[0].ncols()));
            for (f, splines) in of_curves.iter().enumerate() {
                sums::add_values(local.block, splines, local.derivative(f), &mut through_curves);
            }
            let mut parts = turned(&through_curves.slice(s![.., ..angles]));
            for (a, scores) in scores.outer_iter().enumerate() {
                let inverse = of_angles.slice(s![.., a * m..(a + 1) * m]);
                add_product(&mut parts, 1.0, &inverse, &times_each_row(&across, &scores));
            }
            for row in local.curvatures().rows() {
                parts.push_row(row).expect("rows of one length");
            }
            parts
        };
        let rows = self.gather(&terms, angles + d * d, parts, context)?;
        let curvatures =
            Array3::from_shape_fn((d, d, rows.ncols()), |(a, b, i)| rows[[angles + a * d + b, i]]);
        let influence =
            Influence::new(&state.chart, &rows.slice(s![..angles, ..]), of_angles.to_owned());
        Ok(influence.without_leverage(&across, &curvatures))
    }

    /// The indices, and the terms there.
    fn at(&self, state: &State, context: Context) -> Result<(Array2<f64>, Terms)> {
        let indices = state.chart.indices(&self.sample.factors);
        let terms = self.terms(&indices, &state.coefficients, context)?;
        Ok((indices, terms))
    }

    fn expansion(
        &self,
        State { chart, coefficients }: &State,
        indices: &Array2<f64>,
        across: &Array2<f64>,
        terms: &Terms,
        context: Context,
    ) -> Result<Expansion> {
        let (d, angles) = (indices.nrows(), chart.parameters());
        let sums = |block: &Block| Local::new(block, terms).sums(indices, across);
        let [slopes, score_moments, own, m, with_m, g, with_g, mm, mg, gg] =
            terms.blocks.total(sums, context)?;

        let (basis, modes) = (&self.basis, self.basis.modes.orders.len());
        let mut gradient =
            concatenate![Axis(0), slopes.flatten(), basis.in_modes(&m), basis.in_modes(&g)];
        let mut curvature = Array2::zeros((gradient.len(), gradient.len()));
        let [with_m, with_g] = [with_m, with_g].map(|a| product(&a.t(), &basis.modes.vectors));
        let [mm, mg, gg] = [mm, mg, gg].map(|band| basis.reduce(&band));
        // The upper triangle by rows is the lower one by columns.
        let starts = [0, angles, angles + modes];
        let upper = [(0, 0), (0, 1), (0, 2), (1, 1), (1, 2), (2, 2)];
        for ((row, column), part) in upper.into_iter().zip([own, with_m, with_g, mm, mg, gg]) {
            let (row, column) = (starts[row], starts[column]);
            let at = s![row..row + part.nrows(), column..column + part.ncols()];
            as_faer_mut(&mut curvature.slice_mut(at)).copy_from(as_faer(&-part));
        }
        curvature.reverse_axes();
        for ((f, k), penalty) in self.penalties.indexed_iter() {
            let at = angles + f * modes + k;
            curvature[[at, at]] += penalty;
            gradient[at] -= penalty * coefficients[[f, k]];
        }
        let mut expansion =
            Expansion { value: terms.value, gradient, curvature, angles, indices: d };
        chart::add_curvature(&mut expansion, &((&score_moments + &score_moments.t()) / 2.0));
        self.sample.prior.add_to(&mut expansion, chart);
        Ok(expansion)
    }
}

impl Objective for Likelihood<'_> {
    type Point = State;

    fn expand(&self, state: &State, context: Context) -> Result<Expansion> {
        let (indices, terms) = self.at(state, context)?;
        self.expansion(state, &indices, &state.chart.across(&self.sample.factors), &terms, context)
    }

    fn expand_above(
        &self,
        state: &State,
        least: f64,
        context: Context,
    ) -> Result<Option<Expansion>> {
        let (chart, (indices, terms)) = (&state.chart, self.at(state, context)?);
        let above = terms.value + self.sample.prior.log_density(&chart.directions) >= least;
        let across = || chart.across(&self.sample.factors);
        above.then(|| self.expansion(state, &indices, &across(), &terms, context)).transpose()
    }

    fn moved(&self, state: &State, step: &ArrayRef1<f64>) -> Result<State> {
        let mut coefficients = state.coefficients.clone();
        let steps = step.iter().skip(state.chart.parameters());
        coefficients.iter_mut().zip(steps).for_each(|(c, step)| *c += step);
        Ok(State { chart: state.chart.moved(step)?, coefficients })
    }
}
