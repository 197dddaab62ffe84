//! A product in single precision.

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};
use ndarray::{Array2, ArrayView2};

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
