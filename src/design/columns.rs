//! The mean and spread of each column, from one pass that also finds values that cannot be used.

use ndarray::{Array1, Array2, Axis};

use super::source::{Centring, Source};
use crate::numeric::error::{Error, Result};
use crate::numeric::parallel::Context;
use crate::numeric::simd::{LANES, Pack};
use crate::stats::rounding;
use crate::vectorized;

/// Beyond these, the squares of the values do not fit in a double.
const LARGEST: f64 = 1e152;
const SMALLEST: f64 = 1e-152;

/// All that a design knows of its columns.
#[derive(Clone)]
pub struct Columns {
    pub mean: Array1<f64>,
    /// What rounding took from the mean, which matters under a large offset.
    pub remainder: Array1<f64>,
    /// The standard deviation of the column as given.
    pub spread: Array1<f64>,
    /// The same once the covariates are removed: 0 if only rounding error is left.
    pub deviation: Array1<f64>,
    /// (X − mean)'Q, p×c, for the orthonormal basis Q of the covariates.
    pub explained: Array2<f64>,
}

impl Columns {
    /// `name` is what error messages call the matrix.
    pub(super) fn measure(x: Source, name: &str, scaled: bool, context: Context) -> Result<Self> {
        let (n, p) = x.dim();
        if n == 0 || p == 0 {
            return Err(Error::Input(format!("{name} is empty: it has shape ({n}, {p})")));
        }
        // Sums about the first row lose nothing to an offset.
        let first: Vec<f64> = (0..p).map(|j| x.get(0, j)).collect();
        let (zeros, ones) = (vec![0.0; p], vec![1.0; p]);
        let centring = Centring { mean: &first, remainder: &zeros, weight: &ones };
        let start = |count| [(); 2].map(|()| vec![0.0; count + LANES]);
        let parts = x.fold(Axis(1), context, start, |[sums, squares], own, span, tile| {
            x.read(span, centring, tile);
            let add = if x.by_rows() { add_across_lines } else { add_along_lines };
            add(tile.stride(), tile.values(), &mut sums[own.start..], &mut squares[own.start..]);
        })?;
        let (mut sums, mut squares) = (zeros.clone(), zeros.clone());
        for (range, [part_sums, part_squares]) in parts {
            for (k, j) in range.enumerate() {
                sums[j] += part_sums[k];
                squares[j] += part_squares[k];
            }
        }
        let shift = Array1::from(sums) / n as f64;
        let mean = Array1::from_shape_fn(p, |j| first[j] + shift[j]);
        let remainder = Array1::from_shape_fn(p, |j| shift[j] - (mean[j] - first[j]));
        let mut spread = Array1::from_shape_fn(p, |j| {
            (squares[j] / n as f64 - shift[j] * shift[j]).abs().sqrt()
        });
        if let Some(j) = (0..p).find(|&j| !(spread[j] < LARGEST && mean[j].abs() < LARGEST)) {
            let finite = (0..n).all(|i| x.get(i, j).is_finite());
            return Err(match finite {
                true => out_of_range(name, j, "large", "divide"),
                false => Error::Input(format!("column {j} of {name} contains NaN or infinity")),
            });
        }
        let negligible = !scaled && spread.iter().any(|&s| s > SMALLEST / f64::EPSILON);
        for j in 0..p {
            let varies = || shift[j] != 0.0 || (0..n.min(64)).any(|i| x.get(i, j) != first[j]);
            if spread[j] < SMALLEST && !negligible && varies() {
                return Err(out_of_range(name, j, "small", "multiply"));
            }
            if spread[j] < SMALLEST || !rounding::varies(spread[j], mean[j], spread[j], x.column(j))
            {
                spread[j] = 0.0;
            }
        }
        let (deviation, explained) = (spread.clone(), Array2::zeros((p, 0)));
        Ok(Self { mean, remainder, spread, deviation, explained })
    }
}

fn out_of_range(name: &str, column: usize, size: &str, mend: &str) -> Error {
    Error::Input(format!(
        "column {column} of {name} holds values too {size} to square (the limits are 1e-150 and \
         1e150); {mend} it by a power of ten"
    ))
}

vectorized! {
    fn add_across_lines[simd](stride: usize, tile: &[f64], sums: &mut [f64], squares: &mut [f64]) {
        for j in (0..stride).step_by(LANES) {
            let (mut sum, mut square) = (Pack::splat(simd, 0.0), Pack::splat(simd, 0.0));
            for line in tile.chunks_exact(stride) {
                let x = Pack::load(simd, &line[j..]);
                (sum, square) = (sum + x, x.mul_add(x, square));
            }
            (sum + Pack::load(simd, &sums[j..])).store(&mut sums[j..]);
            (square + Pack::load(simd, &squares[j..])).store(&mut squares[j..]);
        }
    }
}

vectorized! {
    fn add_along_lines[simd](stride: usize, tile: &[f64], sums: &mut [f64], squares: &mut [f64]) {
        for (j, line) in tile.chunks_exact(stride).enumerate() {
            let (mut sum, mut square) = (Pack::splat(simd, 0.0), Pack::splat(simd, 0.0));
            for &x in line.as_chunks().0 {
                let x = Pack::new(simd, x);
                (sum, square) = (sum + x, x.mul_add(x, square));
            }
            sums[j] += sum.sum();
            squares[j] += square.sum();
        }
    }
}
