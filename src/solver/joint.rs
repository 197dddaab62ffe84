//! The supervised step: B, H and β together, so that U1, U2 and U3 all hold.
//!
//! U1 gives B from H. U2 is solved within the constraint H'H/n = I, which leaves its part outside
//! the span of H. Both are one fixed-point map, sped up by Anderson's method.

use ndarray::{Array1, Array2, ArrayRef2, ArrayView2};

use super::chart::Chart;
use super::model::Solved;
use crate::design::Design;
use crate::factors::fix_signs;
use crate::numeric::error::Result;
use crate::numeric::linalg::{Cholesky, add_product, orthonormalize, product, symmetric_eigen};
use crate::numeric::parallel::Context;

/// Past steps that Anderson's method combines.
const MEMORY: usize = 4;

#[derive(Clone, Copy)]
pub struct Supervision {
    /// 1/(2w).
    pub strength: f64,
    /// On the root mean square of the step in H; the step in β must be under 10/√n times this.
    pub tolerance: f64,
    pub steps: usize,
}

pub struct Joint {
    /// n × q, as are the factors everywhere outside the solver.
    pub factors: Array2<f64>,
    pub loadings: Array2<f64>,
    pub directions: Array2<f64>,
    /// Takes directions in the first factors to directions in these.
    pub rotation: Array2<f64>,
    /// The indices that X gives, without y's help: d × n.
    pub indices: Array2<f64>,
}

pub struct Problem<'a, 'x> {
    pub design: &'a Design<'x>,
    pub factors: &'a ArrayRef2<f64>,
    pub loadings: &'a ArrayRef2<f64>,
    pub chart: &'a Chart,
}

impl Problem<'_, '_> {
    /// The solution for w = ∞.
    pub fn unsupervised(&self) -> Joint {
        Joint {
            factors: self.factors.to_owned(),
            loadings: self.loadings.to_owned(),
            directions: self.chart.directions.clone(),
            rotation: Array2::eye(self.factors.ncols()),
            indices: self.chart.indices(&self.factors.t()),
        }
    }

    /// `None` if the steps do not settle.
    pub fn supervised(
        &self,
        solved: &Solved,
        inverse_curvature: &Array2<f64>,
        supervision: Supervision,
        context: Context,
    ) -> Result<Option<Joint>> {
        let (n, q) = self.factors.dim();
        let root_n = (n as f64).sqrt();
        // H/√n and β both have orthonormal columns, so one norm serves.
        let (mut unit, mut beta) = (self.factors / root_n, self.chart.directions.clone());
        let mut loadings = self.loadings.to_owned();
        let mut history = Anderson::default();
        for step in 0..supervision.steps {
            // B'B ranges as widely as the squares of X's units; Cholesky is blind to that.
            let Some(squares) = Cholesky::new(&product(&loadings.t(), &loadings)) else { break };
            let inverse = squares.solve(&Array2::eye(q));
            // The factors that X gives; at first, those are the factors themselves.
            let given = match step {
                0 => unit.clone(),
                _ => self.design.times(&(product(&loadings, &inverse) / root_n), context)?,
            };
            let scores = solved.scores(&(product(&beta.t(), &unit.t()) * root_n), context)?;
            let mut pull = scores.t().to_owned();
            self.design.remove_covariates(&mut pull);
            let mut change = given.clone();
            add_product(
                &mut change,
                supervision.strength / root_n,
                &pull,
                &product(&beta.t(), &inverse),
            );
            let along = product(&unit.t(), &change);
            add_product(&mut change, -1.0, &unit, &along);

            let mut gradient = product(&unit.t(), &scores.t()) * root_n;
            let score_moments = product(&beta.t(), &gradient);
            add_product(&mut gradient, -1.0, &beta, &score_moments);
            let gradient: Array1<f64> =
                product(&gradient.t(), &self.chart.complement).into_iter().collect();
            let turn = self.chart.tangent(&inverse_curvature.dot(&gradient));

            let size = |a: &Array2<f64>| a.flatten().dot(&a.flatten()).sqrt();
            let error = (size(&change) / (q as f64).sqrt()).max(size(&turn) * root_n / 10.0);
            if error < supervision.tolerance {
                if step == 0 {
                    return Ok(Some(self.unsupervised()));
                }
                let indices = product(&beta.t(), &given.t()) * root_n;
                return diagonalize(unit * root_n, &loadings, &beta, indices).map(Some);
            }
            if error.is_nan() || error > 10.0 {
                break;
            }
            let next = history.next(flatten(&unit, &beta), flatten(&change, &turn));
            let part = |values: &[f64], shape| {
                orthonormalize(
                    &ArrayView2::from_shape(shape, values).expect("the shape that was flattened"),
                )
            };
            let (above, below) = next.as_slice().expect("contiguous values").split_at(n * q);
            (unit, beta) = (part(above, unit.dim())?, part(below, beta.dim())?);
            loadings = self.design.transposed_times(&unit, context)? / root_n;
        }
        Ok(None)
    }
}

fn flatten(first: &Array2<f64>, second: &Array2<f64>) -> Array1<f64> {
    let (first, second) = (first.as_standard_layout(), second.as_standard_layout());
    [first.as_slice(), second.as_slice()].map(|x| x.expect("contiguous values")).concat().into()
}

/// Rotates the factors so that B'B is diagonal and decreasing again.
fn diagonalize(
    factors: Array2<f64>,
    loadings: &Array2<f64>,
    directions: &Array2<f64>,
    indices: Array2<f64>,
) -> Result<Joint> {
    let (_, mut vectors) = symmetric_eigen(&product(&loadings.t(), loadings))?;
    let (mut factors, mut loadings) = (product(&factors, &vectors), product(loadings, &vectors));
    vectors *= &fix_signs(&mut factors, &mut loadings);
    let rotation = vectors.reversed_axes();
    Ok(Joint { factors, loadings, directions: product(&rotation, directions), rotation, indices })
}

/// Finds x with step(x) = 0 from the last few points and steps.
#[derive(Default)]
struct Anderson {
    /// The last x + step, and the last step.
    last: Option<(Array1<f64>, Array1<f64>)>,
    /// The changes in both from one call to the next.
    changes: Vec<(Array1<f64>, Array1<f64>)>,
}

impl Anderson {
    fn next(&mut self, point: Array1<f64>, step: Array1<f64>) -> Array1<f64> {
        let mut next = point + &step;
        if let Some((target, last)) = self.last.replace((next.clone(), step.clone())) {
            self.changes.insert(0, (&next - target, &step - last));
            self.changes.truncate(MEMORY);
        }
        let (changes, count) = (&self.changes, self.changes.len());
        let mut gram = Array2::from_shape_fn((count, count), |(i, j)| {
            if j <= i { changes[i].1.dot(&changes[j].1) } else { 0.0 }
        });
        gram.diag_mut().mapv_inplace(|x| x * (1.0 + 1e-8));
        if let Some(gram) = Cholesky::new(&gram) {
            let weights =
                gram.solve_vector(&changes.iter().map(|c| c.1.dot(&step)).collect::<Array1<_>>());
            changes
                .iter()
                .zip(weights)
                .for_each(|(change, weight)| next.scaled_add(-weight, &change.0));
        }
        next
    }
}

#[cfg(test)]
mod tests {
    use ndarray::array;

    use super::*;

    #[test]
    fn anderson_solves_a_linear_map_that_plain_steps_would_not() {
        let (slopes, root) = (array![3.0, 0.01, 1.0], array![1.0, -2.0, 0.5]);
        let (mut history, mut x) = (Anderson::default(), Array1::zeros(3));
        for _ in 0..8 {
            x = history.next(x.clone(), (&root - &x) * &slopes);
        }
        assert!((x - root).abs().sum() < 1e-6);
    }
}
