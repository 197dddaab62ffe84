//! What an evaluation of the kernel likelihood holds.

use ndarray::{Array1, Array2, Array3, ArrayRef2, ArrayRef3, s};

use crate::numeric::thin::weighted_dots;

/// How much to compute; each level includes those before it.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Level {
    Value,
    Scores,
    /// A Hessian from each sample's own curvature alone. It lacks the terms that pair two samples,
    /// which average out, and which need a kernel sum for each row of `across`.
    RoughHessian,
    Hessian,
    Influence,
}

#[derive(Default)]
pub struct Evaluation {
    pub value: f64,
    /// d × n: the derivative in each sample's indices.
    pub scores: Array2<f64>,
    /// The derivative in θ (columns) of Σ_i scores_i ⊗ c_i (rows).
    pub hessian: Array2<f64>,
    /// Parameters × n: each sample's whole part in the gradient.
    pub parts: Array2<f64>,
    /// d × d × n: the second derivative in each sample's own indices.
    pub curvatures: Array3<f64>,
}

/// Σ_i curvatures_i ⊗ c_i c_i'.
pub fn own_hessian(curvatures: &ArrayRef3<f64>, across: &ArrayRef2<f64>) -> Array2<f64> {
    let (d, m) = (curvatures.dim().0, across.nrows());
    let mut hessian = Array2::zeros((d * m, d * m));
    for (a, b) in (0..d).flat_map(|a| (0..=a).map(move |b| (a, b))) {
        let block = weighted_dots(across, &curvatures.slice(s![a, b, ..]), across);
        hessian.slice_mut(s![a * m..(a + 1) * m, b * m..(b + 1) * m]).assign(&block);
        hessian.slice_mut(s![b * m..(b + 1) * m, a * m..(a + 1) * m]).assign(&block);
    }
    hessian
}

pub(super) fn sum_of_logs(values: &Array1<f64>) -> f64 {
    // Sixteen factors cannot overflow, and save fifteen logarithms.
    let groups = values.as_slice().expect("contiguous values").chunks(16);
    groups.map(|group| group.iter().product::<f64>().ln()).sum()
}
