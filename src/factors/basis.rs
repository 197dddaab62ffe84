//! Keeps the blocks of a Krylov basis orthonormal. Vectors are rows.

use ndarray::{Array2, ArrayRef2};

use crate::numeric::error::{Error, Result};
use crate::numeric::linalg::product;
use crate::numeric::thin::{add_dots, add_thin};
use crate::numeric::vectors::{add_scaled, dot, noise};

/// Takes from the rows of `block` their parts along the rows of `basis`, and returns those.
pub fn remove(block: &mut Array2<f64>, basis: &ArrayRef2<f64>) -> Array2<f64> {
    let mut along = Array2::zeros((block.nrows(), basis.nrows()));
    add_dots(&mut along, block, basis);
    add_thin(block, &-&along, basis);
    along
}

/// Q and R with `rows` = R'Q, where Q's rows are orthonormal, and orthogonal to `basis` as `rows`
/// are. Where the rows span too few directions, Q gets arbitrary ones.
pub fn orthonormalize(
    mut rows: Array2<f64>,
    basis: &ArrayRef2<f64>,
) -> Result<(Array2<f64>, Array2<f64>)> {
    let mut factor = gram_schmidt(&mut rows, 1e-100, basis.nrows());
    for round in 1..8 {
        remove(&mut rows, basis);
        let again = gram_schmidt(&mut rows, 1e-8, basis.nrows() + round);
        factor = product(&again, &factor);
        if again.diag().iter().all(|&kept| kept > 0.5) {
            return Ok((rows, factor));
        }
    }
    Err(Error::Numerical("the search for factors lost its orthogonal basis".into()))
}

/// Returns the triangular factor. A row left shorter than `least` is replaced by noise.
fn gram_schmidt(rows: &mut Array2<f64>, least: f64, seed: usize) -> Array2<f64> {
    let (count, size) = rows.dim();
    let mut factor = Array2::zeros((count, count));
    let mut rest = rows.as_slice_mut().expect("row-major order");
    for k in 0..count {
        let row;
        (row, rest) = rest.split_at_mut(size);
        let mut length = dot(row, row).sqrt();
        if length > least {
            factor[(k, k)] = length;
        } else {
            let first = !((seed * count + k + 1) * size);
            row.iter_mut().enumerate().for_each(|(i, x)| *x = noise(first + i));
            length = dot(row, row).sqrt();
        }
        let inverse = length.recip();
        row.iter_mut().for_each(|x| *x *= inverse);
        for (later, other) in rest.chunks_exact_mut(size).enumerate() {
            let along = dot(row, other);
            factor[(k, k + 1 + later)] = along;
            add_scaled(other, -along, row);
        }
    }
    factor
}
