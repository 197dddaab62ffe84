//! Sums of X's residuals within groups of rows.

use ndarray::{Array2, ArrayRef2, Axis, s};

use super::Design;
use super::source::{Span, Tile};
use super::tasks::pieces;
use crate::numeric::error::Result;
use crate::numeric::parallel::Context;
use crate::numeric::simd::LANES;
use crate::numeric::thin::add_thin;
use crate::stats::groups::Groups;
use crate::vectorized;

/// A task's sums hold about this many values, and a tile this many.
const SUMS: usize = 1 << 15;
const TILE: usize = 1 << 13;

impl Design<'_> {
    /// For U = X − HB' and each row w of `weights` (d × n), let S_gj = Σ_{i in g} w_i U_ij. Returns
    /// Σ_g S_gj² as d rows, and Σ_g S_gj `parts[a·k + l, g]` as d·k rows, each with p columns.
    pub fn grouped_residual_moments(
        &self,
        h: &ArrayRef2<f64>,
        b: &ArrayRef2<f64>,
        weights: &ArrayRef2<f64>,
        parts: &ArrayRef2<f64>,
        groups: &Groups,
        context: Context,
    ) -> Result<(Array2<f64>, Array2<f64>)> {
        let ((n, p), d, count) = (self.dim(), weights.nrows(), groups.count());
        let (k, read) = (parts.nrows() / d, self.residual_reader(h, b));
        let width = (SUMS / (d * count)).clamp(LANES, 256).next_multiple_of(LANES);
        let weights = weights.as_standard_layout();
        let both = context.fill_columns((d + d * k, p), width, |columns, mut out| {
            let (mut sums, mut tile) = (Array2::zeros((d * count, columns.len())), Tile::default());
            for rows in pieces(0..n, (TILE / width).next_multiple_of(LANES)) {
                read(&Span { rows: rows.clone(), columns: columns.clone() }, &mut tile);
                let weights = weights.slice(s![.., rows.clone()]);
                add_rows(&tile.view(), &weights, &groups.labels()[rows], &mut sums);
            }
            for (a, sums) in sums.axis_chunks_iter(Axis(0), count).enumerate() {
                let mut squares = out.row_mut(a);
                sums.outer_iter()
                    .for_each(|row| squares.zip_mut_with(&row, |sum, x| *sum += x * x));
                let own = parts.slice(s![a * k..(a + 1) * k, ..]);
                add_thin(&mut out.slice_mut(s![d + a * k..d + (a + 1) * k, ..]), &own, &sums);
            }
        })?;
        Ok((both.slice(s![..d, ..]).to_owned(), both.slice(s![d.., ..]).to_owned()))
    }
}

vectorized! {
    fn add_rows[_simd](x: &ArrayRef2<f64>, weights: &ArrayRef2<f64>, labels: &[usize], sums: &mut Array2<f64>) {
        let (count, width) = (sums.nrows() / weights.nrows(), sums.ncols());
        let sums = sums.as_slice_mut().expect("contiguous values");
        for ((a, i), &weight) in weights.indexed_iter() {
            let (row, sums) = (x.row(i), &mut sums[(a * count + labels[i]) * width..][..width]);
            if let Some(row) = row.as_slice() {
                for (sum, x) in sums.iter_mut().zip(row) {
                    *sum += weight * x;
                }
            } else {
                for j in 0..width {
                    sums[j] += weight * row[j];
                }
            }
        }
    }
}
