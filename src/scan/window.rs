//! The leading factors of the variants in one window, and their test.

use faer::linalg::matmul::matmul;
use faer::linalg::triangular_solve::solve_lower_triangular_in_place;
use faer::{Accum, MatMut, MatRef, Par, Side};
use ndarray::{Array1, Array2, ArrayRef2, ArrayView2, Axis, s};

use super::adjust::Basis;
use super::tails::weighted_share_tail;
use crate::numeric::error::{Error, Result};
use crate::numeric::linalg::{as_faer, as_faer_mut, product, symmetric_eigen};
use crate::vectorized;

/// Factors with less than this share of the greatest eigenvalue are rounding error.
const NEGLIGIBLE: f64 = 1e-5;

/// `a b` in single precision, in row-major order.
pub fn single_product(a: ArrayView2<f32>, b: ArrayView2<f32>) -> Array2<f32> {
    fn view(a: ArrayView2<'_, f32>) -> MatRef<'_, f32> {
        let ((rows, columns), strides) = (a.dim(), a.strides());
        // SAFETY: the pointer, shape and strides are those of the live borrow `a`.
        unsafe { MatRef::from_raw_parts(a.as_ptr(), rows, columns, strides[0], strides[1]) }
    }
    let (rows, columns) = (a.nrows(), b.ncols());
    let mut out = Array2::zeros((rows, columns));
    let target = MatMut::from_row_major_slice_mut(out.as_slice_mut().expect("new"), rows, columns);
    matmul(target, Accum::Replace, view(a), view(b), 1.0, Par::Seq);
    out
}

vectorized! {
    fn add_scaled[_simd](sums: &mut [f64], scale: f64, row: &[f32]) {
        sums.iter_mut().zip(row).for_each(|(sum, &x)| *sum += scale * f64::from(x));
    }
}

pub struct Factors {
    /// Orthonormal rows, free of the covariates.
    vectors: Array2<f64>,
    /// The square roots of the eigenvalues, in decreasing order.
    weights: Vec<f64>,
    dimension: usize,
}

impl Factors {
    /// At most `count` factors of G, the adjusted variants times `scales`, in time linear in n.
    ///
    /// They are those of Nyström's approximation of K = G'G on `count` sums of variants, which
    /// is K itself when the variants are no more than that. The test is exact for any
    /// orthonormal vectors that ignore the response, so the approximation can cost only power.
    pub fn new(
        dosages: ArrayView2<f32>,
        scales: &[f64],
        basis: Basis,
        count: usize,
    ) -> Result<Self> {
        let count = count.min(dosages.nrows());
        let mut sketch = Array2::<f64>::zeros((count, dosages.ncols()));
        for (j, (row, scale)) in dosages.rows().into_iter().zip(scales).enumerate() {
            // Signs that look random keep variants in LD from piling up or cancelling.
            let flip = (j as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15).count_ones() % 2 == 1;
            let scale = if flip { -scale } else { *scale };
            let sums = sketch.row_mut(j % count).into_slice().expect("row-major");
            add_scaled(sums, scale, row.as_slice().expect("row-major"));
        }
        let sketch = basis.directions(sketch).mapv(|x| x as f32);

        let mut loadings = single_product(dosages, sketch.t());
        let mut exact = Array2::zeros(loadings.raw_dim());
        for ((mut row, mut exact), scale) in
            loadings.rows_mut().into_iter().zip(exact.rows_mut()).zip(scales)
        {
            exact.zip_mut_with(&row, |exact, &x| *exact = scale * f64::from(x));
            row.mapv_inplace(|x| x * (scale * scale) as f32);
        }
        let mut image = single_product(loadings.t(), dosages).mapv(f64::from);
        basis.project(&mut image);

        // The ridge silences sums that repeat others, which would only magnify rounding error.
        let mut core = product(&exact.t(), &exact);
        let ridge = 1e-7 * core.diag().sum() + f64::MIN_POSITIVE;
        core.diag_mut().mapv_inplace(|x| x + ridge);
        let failed = |_| Error::Numerical("the factors of a window could not be found".into());
        let root = as_faer(&core).llt(Side::Lower).map_err(failed)?;
        solve_lower_triangular_in_place(root.L(), as_faer_mut(&mut image), Par::Seq);

        let (values, rotation) = symmetric_eigen(&product(&image, &image.t()))?;
        let dimension = basis.degrees_of_freedom();
        let kept = values.iter().take(dimension).take_while(|&&x| x > NEGLIGIBLE * values[0]);
        let weights: Array1<f64> = kept.map(|x| x.sqrt()).collect();
        let rotation = &rotation.slice(s![.., ..weights.len()]) / &weights;
        Ok(Self { vectors: product(&rotation.t(), &image), weights: weights.to_vec(), dimension })
    }

    /// The p-value of Σ √λₖ (hₖ'r)² for each row r, an adjusted response of length one.
    pub fn test(&self, responses: &ArrayRef2<f64>) -> Array1<f64> {
        product(responses, &self.vectors.t()).map_axis(Axis(1), |parts| {
            let share = parts.iter().zip(&self.weights).map(|(x, w)| w * x * x).sum();
            weighted_share_tail(&self.weights, self.dimension, share)
        })
    }
}
