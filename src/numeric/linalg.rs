//! Small dense linear algebra on `ndarray` arrays, through faer and on one thread.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::matmul::matmul;
use faer::linalg::triangular_inverse::invert_lower_triangular;
use faer::{Accum, MatMut, MatRef, Par, Side};
use ndarray::{Array1, Array2, ArrayRef1, ArrayRef2, Axis, ShapeBuilder};

use crate::numeric::error::{Error, Result};

pub fn as_faer(a: &ArrayRef2<f64>) -> MatRef<'_, f64> {
    let strides = a.strides();
    // SAFETY: the pointer, shape and strides are those of a live borrow of `a`.
    unsafe { MatRef::from_raw_parts(a.as_ptr(), a.nrows(), a.ncols(), strides[0], strides[1]) }
}

pub fn as_faer_mut(a: &mut ArrayRef2<f64>) -> MatMut<'_, f64> {
    let ((rows, columns), down, across) = (a.dim(), a.strides()[0], a.strides()[1]);
    // SAFETY: the pointer, shape and strides are those of a live, unique borrow of `a`.
    unsafe { MatMut::from_raw_parts_mut(a.as_mut_ptr(), rows, columns, down, across) }
}

pub fn to_array(a: MatRef<f64>) -> Array2<f64> {
    Array2::from_shape_fn(a.shape(), |(i, j)| a[(i, j)])
}

/// `out += scale · a b`.
pub fn add_product(out: &mut ArrayRef2<f64>, scale: f64, a: &ArrayRef2<f64>, b: &ArrayRef2<f64>) {
    matmul(as_faer_mut(out), Accum::Add, as_faer(a), as_faer(b), scale, Par::Seq);
}

/// `a b`, in row-major order.
pub fn product(a: &ArrayRef2<f64>, b: &ArrayRef2<f64>) -> Array2<f64> {
    let mut out = Array2::zeros((a.nrows(), b.ncols()));
    add_product(&mut out, 1.0, a, b);
    out
}

/// Eigenvalues in decreasing order, and the eigenvectors as columns, from the lower triangle.
pub fn symmetric_eigen(a: &ArrayRef2<f64>) -> Result<(Array1<f64>, Array2<f64>)> {
    let failed = || Error::Numerical("a symmetric eigenproblem could not be solved".into());
    if a.is_empty() {
        return Ok((Array1::zeros(0), Array2::zeros((0, 0))));
    }
    if !a.iter().all(|x| x.is_finite()) {
        return Err(failed());
    }
    // faer's tolerances are absolute.
    let size = a.fold(f64::MIN_POSITIVE, |size, x| size.max(x.abs()));
    let unit = a.mapv(|x| x / size);
    let eigen = as_faer(&unit).self_adjoint_eigen(Side::Lower).map_err(|_| failed())?;
    let values = eigen.S().column_vector().iter().rev().map(|x| x * size).collect();
    Ok((values, to_array(eigen.U().reverse_cols())))
}

/// The symmetric matrix `a` with `f` applied to each eigenvalue.
pub fn map_eigenvalues(a: &ArrayRef2<f64>, f: impl Fn(f64) -> f64) -> Result<Array2<f64>> {
    let (values, vectors) = symmetric_eigen(a)?;
    Ok(product(&(&vectors * &values.mapv(f)), &vectors.t()))
}

/// The matrix with orthonormal columns that is nearest to `a`.
pub fn orthonormalize(a: &ArrayRef2<f64>) -> Result<Array2<f64>> {
    let gram = product(&a.t(), a);
    Ok(product(a, &map_eigenvalues(&gram, |x| x.sqrt().recip())?))
}

/// Gram–Schmidt, by Cholesky, on columns that are far from dependent.
pub fn orthonormalize_in_order(mut u: Array2<f64>) -> Result<Array2<f64>> {
    let failed = || Error::Numerical("some vectors could not be made orthogonal".into());
    let whitening = Cholesky::new(&product(&u.t(), &u)).ok_or_else(failed)?.whitening();
    for mut rows in u.axis_chunks_iter_mut(Axis(0), 1024) {
        let turned = product(&rows, &whitening.t());
        rows.assign(&turned);
    }
    Ok(u)
}

/// An orthonormal basis of all that is orthogonal to the orthonormal columns of `a`.
pub fn complement(a: &ArrayRef2<f64>) -> Array2<f64> {
    to_array(as_faer(a).qr().compute_Q().get(.., a.ncols()..))
}

pub fn pseudo_inverse(a: &ArrayRef2<f64>) -> Result<Array2<f64>> {
    if a.is_empty() {
        return Ok(Array2::zeros((a.ncols(), a.nrows())));
    }
    let failed = |_| Error::Numerical("a singular value decomposition did not converge".into());
    Ok(to_array(as_faer(a).thin_svd().map_err(failed)?.pseudoinverse().as_ref()))
}

/// The Cholesky factor of a positive definite matrix, of which only the lower triangle is read.
pub struct Cholesky(Array2<f64>);

impl Cholesky {
    /// `None` if `a` is not positive definite. It is quickest for `a` in column-major order.
    pub fn new(a: &ArrayRef2<f64>) -> Option<Self> {
        Self::shifted(a, &Array1::zeros(a.nrows()))
    }

    /// The same for `a` plus a diagonal matrix.
    pub fn shifted(a: &ArrayRef2<f64>, diagonal: &ArrayRef1<f64>) -> Option<Self> {
        let mut factor = a.t().as_standard_layout().into_owned().reversed_axes();
        factor.diag_mut().scaled_add(1.0, diagonal);
        let (par, options) = (Par::Seq, Default::default());
        let mut room = MemBuffer::new(cholesky_in_place_scratch::<f64>(a.nrows(), par, options));
        let stack = MemStack::new(&mut room);
        cholesky_in_place(as_faer_mut(&mut factor), Default::default(), par, stack, options)
            .ok()?;
        Some(Self(factor))
    }

    /// L⁻¹, which whitens: L⁻¹ A L⁻ᵀ is the identity.
    pub fn whitening(&self) -> Array2<f64> {
        let mut inverse = Array2::zeros(self.0.dim().f());
        invert_lower_triangular(as_faer_mut(&mut inverse), as_faer(&self.0), Par::Seq);
        inverse
    }

    pub fn solve(&self, b: &ArrayRef2<f64>) -> Array2<f64> {
        let mut x = b.to_owned();
        as_faer(&self.0).solve_lower_triangular_in_place(as_faer_mut(&mut x));
        as_faer(&self.0).transpose().solve_upper_triangular_in_place(as_faer_mut(&mut x));
        x
    }

    pub fn solve_vector(&self, b: &ArrayRef1<f64>) -> Array1<f64> {
        self.solve(&b.view().insert_axis(Axis(1))).remove_axis(Axis(1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn example(rows: usize, columns: usize) -> Array2<f64> {
        Array2::from_shape_fn((rows, columns), |(i, j)| {
            ((3 * i * i + 7 * j * j + i * j) as f64).sin()
        })
    }

    fn assert_close(a: &Array2<f64>, b: &Array2<f64>) {
        assert!((a - b).iter().all(|x| x.abs() < 1e-10), "{a} against {b}");
    }

    #[test]
    fn a_basis_and_its_complement_fill_the_space() {
        let basis = orthonormalize(&example(7, 3)).unwrap();
        let rest = complement(&basis);
        assert_close(&(basis.dot(&basis.t()) + rest.dot(&rest.t())), &Array2::eye(7));
    }

    #[test]
    fn cholesky_and_eigen_agree() {
        let a = product(&example(9, 5).t(), &example(9, 5));
        let cholesky = Cholesky::new(&a).unwrap();
        assert_close(&cholesky.solve(&Array2::eye(5)), &map_eigenvalues(&a, f64::recip).unwrap());
        assert!(Cholesky::new(&-a).is_none());
    }
}
