//! Products of rows of samples with a few vectors, in double precision.
//!
//! Each product has its own sum, so its bits do not depend on the rows or vectors beside it.

use ndarray::{Array2, ArrayRef2, ArrayView2, ArrayViewMut2, s};

use crate::numeric::error::Result;
use crate::numeric::parallel::Context;
use crate::numeric::simd::{LANES, Pack, Simd};
use crate::vectorized;

const ROWS_PER_TASK: usize = 1024;
/// The rows that stay in the cache while the vectors go by.
const ROWS_PER_TILE: usize = 32;

/// Row-major dosages, or any other values.
#[derive(Clone, Copy)]
pub enum Rows<'a> {
    Single(ArrayView2<'a, f32>),
    Double(ArrayView2<'a, f64>),
}

impl Rows<'_> {
    pub fn dim(&self) -> (usize, usize) {
        match self {
            Self::Single(rows) => rows.dim(),
            Self::Double(rows) => rows.dim(),
        }
    }

    pub fn part(self, rows: std::ops::Range<usize>) -> Self {
        match self {
            Self::Single(all) => Self::Single(all.slice_move(s![rows, ..])),
            Self::Double(all) => Self::Double(all.slice_move(s![rows, ..])),
        }
    }
}

/// Entry (k, j) is the product of vector k with row j, or with its squares.
pub fn products(
    context: Context,
    rows: Rows,
    vectors: &ArrayRef2<f64>,
    squared: bool,
) -> Result<Array2<f64>> {
    let (count, n) = rows.dim();
    assert_eq!(n, vectors.ncols(), "rows and vectors differ in length");
    let vectors = vectors.as_standard_layout();
    let flat = vectors.as_slice().expect("row-major");
    context.fill_columns((vectors.nrows(), count), ROWS_PER_TASK, |run, out| {
        fill(rows.part(run), flat, squared, out);
    })
}

vectorized! {
    fn fill[simd](rows: Rows, vectors: &[f64], squared: bool, out: ArrayViewMut2<f64>) {
        let mut out = out;
        let out = &mut out;
        match (rows, squared) {
            (Rows::Single(rows), false) => tiles::<_, _, false>(simd, rows, vectors, out),
            (Rows::Single(rows), true) => tiles::<_, _, true>(simd, rows, vectors, out),
            (Rows::Double(rows), false) => tiles::<_, _, false>(simd, rows, vectors, out),
            (Rows::Double(rows), true) => tiles::<_, _, true>(simd, rows, vectors, out),
        }
    }
}

#[inline(always)]
fn tiles<S: Simd, T: Copy + Default + Into<f64>, const SQUARED: bool>(
    simd: S,
    rows: ArrayView2<T>,
    vectors: &[f64],
    out: &mut ArrayViewMut2<f64>,
) {
    let (n, count) = (rows.ncols(), out.nrows());
    let rows = rows.to_slice().expect("row-major");
    for (t, tile) in rows.chunks(ROWS_PER_TILE * n).enumerate() {
        let mut k = 0;
        while k < count {
            let (vectors, corner) = (&vectors[k * n..], (k, t * ROWS_PER_TILE));
            // As many sums as there are registers for.
            k += match (count - k, S::F64_LANES == LANES) {
                (1, _) => strip::<_, _, SQUARED, 4, 1>(simd, tile, vectors, n, corner, out),
                (2, true) => strip::<_, _, SQUARED, 4, 2>(simd, tile, vectors, n, corner, out),
                (3, true) => strip::<_, _, SQUARED, 4, 3>(simd, tile, vectors, n, corner, out),
                (_, true) => strip::<_, _, SQUARED, 4, 4>(simd, tile, vectors, n, corner, out),
                (_, false) => strip::<_, _, SQUARED, 2, 2>(simd, tile, vectors, n, corner, out),
            };
        }
    }
}

/// The first `V` vectors against the tile's rows, `R` at a time. Returns `V`.
#[inline(always)]
fn strip<
    S: Simd,
    T: Copy + Default + Into<f64>,
    const SQUARED: bool,
    const R: usize,
    const V: usize,
>(
    simd: S,
    tile: &[T],
    vectors: &[f64],
    n: usize,
    corner: (usize, usize),
    out: &mut ArrayViewMut2<f64>,
) -> usize {
    let (count, steps) = (tile.len() / n, n / LANES);
    let (mut wide, mut ends) = ([&[][..]; V], [[0.0; LANES]; V]);
    for v in 0..V {
        let vector = &vectors[v * n..][..n];
        wide[v] = &vector.as_chunks::<LANES>().0[..steps];
        // The last step overlaps the one before, with zeros for what is already counted.
        ends[v][LANES - n % LANES..].copy_from_slice(&vector[steps * LANES..]);
    }
    for first in (0..count).step_by(R) {
        let (mut rows, mut last) = ([&[][..]; R], [[T::default(); LANES]; R]);
        for r in 0..R {
            let row = &tile[(first + r).min(count - 1) * n..][..n];
            rows[r] = &row.as_chunks::<LANES>().0[..steps];
            match row.last_chunk() {
                Some(end) => last[r] = *end,
                None => last[r][LANES - n..].copy_from_slice(row),
            }
        }
        let mut sums = [[Pack::splat(simd, 0.0); V]; R];
        for step in 0..steps {
            for r in 0..R {
                let x = widen::<S, T, SQUARED>(simd, &rows[r][step]);
                for v in 0..V {
                    sums[r][v] = x.mul_add(Pack::new(simd, wide[v][step]), sums[r][v]);
                }
            }
        }
        let mut totals = [[0.0; V]; R];
        for r in 0..R {
            let x = widen::<S, T, SQUARED>(simd, &last[r]);
            for v in 0..V {
                totals[r][v] = x.mul_add(Pack::new(simd, ends[v]), sums[r][v]).sum();
            }
        }
        for (r, totals) in totals.iter().enumerate().take(count - first) {
            for (v, &total) in totals.iter().enumerate() {
                out[[corner.0 + v, corner.1 + first + r]] = total;
            }
        }
    }
    V
}

#[inline(always)]
fn widen<S: Simd, T: Copy + Into<f64>, const SQUARED: bool>(
    simd: S,
    values: &[T; LANES],
) -> Pack<S> {
    let mut lanes = [0.0; LANES];
    for k in 0..LANES {
        lanes[k] = values[k].into();
    }
    let x = Pack::new(simd, lanes);
    if SQUARED { x * x } else { x }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::numeric::simd::on_every_instruction_set;

    #[test]
    fn every_shape_matches_scalar_sums() {
        on_every_instruction_set(|| {
            for (count, n, k) in [(1, 3, 1), (37, 8, 2), (5, 29, 3), (70, 41, 9), (0, 9, 2)] {
                let x = Array2::from_shape_fn((count, n), |(j, i)| ((j * j + i) % 7) as f32);
                let vectors = Array2::from_shape_fn((k, n), |(v, i)| ((v + 3 * i) as f64).sin());
                let wide = x.mapv(f64::from);
                for (squared, expected) in [(false, wide.clone()), (true, wide.pow2())] {
                    for rows in [Rows::Single(x.view()), Rows::Double(wide.view())] {
                        let found = products(Context::SERIAL, rows, &vectors, squared).unwrap();
                        let gaps = found - vectors.dot(&expected.t());
                        assert!(gaps.iter().all(|gap| gap.abs() < 1e-11));
                    }
                }
            }
        });
    }
}
