//! The chain rule from each sample's term in m and g to the directions and the B-splines.

use ndarray::{Array1, Array2, Array3, ArrayRef2, aview1, s};

use super::block::{Block, Blocks};
use super::sums;
use crate::density::evaluation::own_hessian;
use crate::numeric::linalg::product;
use crate::numeric::vectors::padded;

/// The likelihood's terms at some indices and curves.
pub struct Terms {
    pub blocks: Blocks,
    pub splines: Array2<f64>,
    pub value: f64,
    /// Rows: the derivatives in m, g, mm, mg and gg; then the term itself.
    pub derivatives: Array2<f64>,
}

/// One block's terms, and how they change with the indices.
pub struct Local<'a> {
    pub block: &'a Block,
    terms: &'a Terms,
    /// As `Block::curves` gives them.
    curves: Array2<f64>,
}

impl<'a> Local<'a> {
    pub fn new(block: &'a Block, terms: &'a Terms) -> Self {
        Self { block, terms, curves: sums::curves(block, &terms.splines, true) }
    }

    pub fn derivative(&self, row: usize) -> &'a [f64] {
        let row = self.terms.derivatives.row(row).to_slice().expect("row-major order");
        &row[self.block.samples.clone()]
    }

    /// Σ_f (derivative `k` of curve f) × `by[f]`.
    fn chain(&self, k: usize, by: [&[f64]; 2]) -> Vec<f64> {
        let [m, g] =
            [0, 1].map(|f| self.curves.row(2 * k + f).to_slice().expect("row-major order"));
        let terms = m.iter().zip(by[0]).zip(g.iter().zip(by[1]));
        terms.map(|((m, by_m), (g, by_g))| m * by_m + g * by_g).collect()
    }

    /// The derivative in v_a of the term (`row` 0), or of its derivative in m (2) or g (3).
    fn along(&self, row: usize, a: usize) -> Vec<f64> {
        self.chain(1 + a, [self.derivative(row), self.derivative(row + 1)])
    }

    pub fn scores(&self) -> Array2<f64> {
        let d = self.block.indices();
        let values = (0..d).map(|a| self.along(0, a)).collect::<Vec<_>>().concat();
        Array2::from_shape_vec((d, self.block.samples.len()), values).expect("a row for each index")
    }

    /// d × d × samples.
    pub fn curvatures(&self) -> Array3<f64> {
        let d = self.block.indices();
        let mut out = Array3::zeros((d, d, self.block.samples.len()));
        for a in 0..d {
            let mixed = [self.along(2, a), self.along(3, a)];
            for b in 0..=a {
                let own = self.chain(1 + d + a + b, [self.derivative(0), self.derivative(1)]);
                let sum = Array1::from(own) + aview1(&self.chain(1 + b, [&mixed[0], &mixed[1]]));
                out.slice_mut(s![a, b, ..]).assign(&sum);
                out.slice_mut(s![b, a, ..]).assign(&sum);
            }
        }
        out
    }

    /// The gradient in θ; Σ scores v'; and the Hessian in θ. Then for each curve its gradient, and its
    /// Hessian with θ, in the B-splines. Then the bands of the Hessian in mm, mg and gg.
    pub fn sums(&self, indices: &ArrayRef2<f64>, across: &ArrayRef2<f64>) -> [Array2<f64>; 10] {
        let samples = s![.., self.block.samples.clone()];
        let (block, indices, across) = (self.block, indices.slice(samples), across.slice(samples));
        let (d, m, scores, rows) =
            (indices.nrows(), across.nrows(), self.scores(), padded(&across.t()));
        let mixed = |f: usize| {
            let mut mixed = Array2::zeros((block.width(), d * m));
            for a in 0..d {
                let sums =
                    sums::project_rows(block, &self.along(2 + f, a), self.derivative(f), a, &rows);
                mixed.slice_mut(s![.., a * m..(a + 1) * m]).assign(&sums.slice(s![.., ..m]));
            }
            mixed
        };
        [
            product(&scores, &across.t()),
            product(&scores, &indices.t()),
            own_hessian(&self.curvatures(), &across),
            sums::project(block, self.derivative(0)),
            mixed(0),
            sums::project(block, self.derivative(1)),
            mixed(1),
            sums::gram(block, self.derivative(2)),
            sums::gram(block, self.derivative(3)),
            sums::gram(block, self.derivative(4)),
        ]
    }
}
