//! Inverse-moment estimators: the directions are the top eigenvectors of a q × q matrix.

use ndarray::{Array1, Array2, ArrayRef1, ArrayRef2, Axis};

use crate::numeric::eigen::leading_eigen;
use crate::numeric::error::Result;
use crate::numeric::linalg::{add_product, product};
use crate::numeric::thin::weighted_dots;
use crate::numeric::vectors::columns;

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Moment {
    Sir,
    Save,
    Phd,
    Directional,
}

/// The samples in each of `count` slices of equal size. Tied values stay together.
pub fn slices(values: &ArrayRef1<f64>, count: usize) -> Vec<Vec<usize>> {
    let n = values.len();
    let mut order: Vec<(f64, usize)> = values.iter().copied().zip(0..).collect();
    order.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let (mut slice_of, mut before) = (vec![0; n], 0);
    for ties in order.chunk_by(|a, b| a.0 == b.0) {
        let slice = (2 * before + ties.len()) * count / (2 * n);
        ties.iter().for_each(|&(_, i)| slice_of[i] = slice);
        before += ties.len();
    }
    let mut members = vec![Vec::with_capacity(n / count + 1); count];
    slice_of.into_iter().enumerate().for_each(|(i, slice)| members[slice].push(i));
    members.retain(|slice| !slice.is_empty());
    members
}

/// The moments of the factors within each slice of a response.
pub struct Moments {
    shares: Vec<f64>,
    /// m_s m_s'.
    squared_means: Vec<Array2<f64>>,
    /// E(hh' | s) − I.
    seconds: Vec<Array2<f64>>,
    /// The mean of (y − ȳ) hh'.
    hessian: Array2<f64>,
}

impl Moments {
    pub fn new(factors: &ArrayRef2<f64>, response: &ArrayRef1<f64>, count: usize) -> Self {
        let (q, n) = factors.dim();
        let centred = (&response.view() - response.mean().expect("at least one sample")) / n as f64;
        let hessian = weighted_dots(factors, &centred, factors);
        let (mut shares, mut squared_means, mut seconds) = (Vec::new(), Vec::new(), Vec::new());
        for members in slices(response, count) {
            let size = members.len() as f64;
            let part = columns(factors, &members);
            let mean = (part.sum_axis(Axis(1)) / size).insert_axis(Axis(1));
            shares.push(size / n as f64);
            squared_means.push(&mean * &mean.t());
            seconds.push(product(&part, &part.t()) / size - Array2::<f64>::eye(q));
        }
        Self { shares, squared_means, seconds, hessian }
    }

    /// A positive semi-definite matrix whose top eigenvectors are the estimate.
    pub fn matrix(&self, moment: Moment) -> Array2<f64> {
        let mut sum = Array2::zeros(self.hessian.raw_dim());
        let slices = self.shares.iter().zip(self.squared_means.iter().zip(&self.seconds));
        match moment {
            Moment::Phd => add_product(&mut sum, 1.0, &self.hessian, &self.hessian),
            Moment::Sir => slices.for_each(|(&share, (mean, _))| sum.scaled_add(share, mean)),
            Moment::Save => slices.for_each(|(&share, (mean, second))| {
                add_product(&mut sum, share, &(second - mean), &(second - mean));
            }),
            Moment::Directional => {
                slices.for_each(|(&share, (_, second))| {
                    add_product(&mut sum, 2.0 * share, second, second)
                });
                let sir = self.matrix(Moment::Sir);
                add_product(&mut sum, 2.0, &sir, &sir);
                sum.scaled_add(2.0 * sir.diag().sum(), &sir);
            }
        }
        sum
    }
}

pub fn leading(matrix: &ArrayRef2<f64>, count: usize) -> Result<Array2<f64>> {
    Ok(leading_eigen(matrix, count)?.1)
}

/// Σ_s m_s m_s', where m_s sums `weights` times the factors over slice s of `by`, in standard units.
///
/// It finds a direction whose effect changes size or sign along another index.
pub fn varying_effect(
    factors: &ArrayRef2<f64>,
    weights: &Array1<f64>,
    by: &ArrayRef1<f64>,
    count: usize,
) -> Array2<f64> {
    let members = slices(by, count);
    let mut sums = Array2::zeros((factors.nrows(), members.len()));
    for (mut sum, members) in sums.columns_mut().into_iter().zip(&members) {
        let weights = weights.select(Axis(0), members);
        let weights = &weights - weights.mean().expect("at least one sample");
        let size = weights.dot(&weights).sqrt().max(1e-6);
        for (sum, factor) in sum.iter_mut().zip(factors.outer_iter()) {
            *sum = members.iter().zip(&weights).map(|(&i, w)| w * factor[i]).sum::<f64>() / size;
        }
    }
    product(&sums, &sums.t())
}

#[cfg(test)]
mod tests {
    use ndarray::array;

    use super::*;

    #[test]
    fn ties_share_a_slice() {
        let values = array![0.0, 5.0, 0.0, 0.0, 3.0, 0.0];
        assert_eq!(slices(&values, 3), [vec![0, 2, 3, 5], vec![1, 4]]);
    }
}
