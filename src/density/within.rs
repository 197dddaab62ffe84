//! Takes the pairs within each group out of kernel sums, so that a group is left out as one.

use ndarray::{Array3, ArrayRef2};

use super::Derivatives;
use crate::numeric::simd::{LANES, Pack, Simd};
use crate::vectorized;

/// Sample i is column i of all three.
pub struct Points<'a> {
    pub sources: &'a ArrayRef2<f64>,
    pub targets: &'a ArrayRef2<f64>,
    pub weights: &'a ArrayRef2<f64>,
}

vectorized! {
    /// Subtracts the terms between different members of each of `groups`, which come largest first;
    /// or, with `own`, adds each member's term with itself. Eight groups fill the lanes.
    pub fn correct[simd](
        points: &Points,
        groups: &[&[usize]],
        own: bool,
        derivatives: Derivatives,
        sums: &mut Array3<f64>,
    ) {
        let zero = Pack::splat(simd, 0.0);
        let (rows, (channels, count, n)) = (points.sources.nrows(), sums.dim());
        let (axes, sign) = (derivatives.axes * derivatives.order.min(1), if own { 1.0 } else { -1.0 });
        let sums = sums.as_slice_mut().expect("contiguous values");
        let (mut sources, mut targets, mut weights) = (Vec::new(), Vec::new(), Vec::new());
        let (mut gaps, mut terms) = (vec![zero; rows], Vec::new());
        for batch in groups.chunks(LANES) {
            let size = batch[0].len();
            gather(simd, points.sources, batch, &mut sources);
            gather(simd, points.targets, batch, &mut targets);
            gather(simd, points.weights, batch, &mut weights);
            terms.resize(count * size, zero);
            for i in 0..size {
                for j in 0..size {
                    if (i == j) != own {
                        for k in 0..count {
                            terms[k * size + j] = zero;
                        }
                        continue;
                    }
                    let mut square = zero;
                    for (a, gap) in gaps.iter_mut().enumerate() {
                        *gap = sources[a * size + j] - targets[a * size + i];
                        square = gap.mul_add(*gap, square);
                    }
                    let kernel = (square * Pack::splat(simd, -0.5)).exp();
                    terms[j] = kernel;
                    for a in 0..axes {
                        let slope = kernel * gaps[a];
                        terms[(1 + a) * size + j] = slope;
                        for b in 0..(a + 1) * (derivatives.order / 2) {
                            let term = slope * gaps[b] - if a == b { kernel } else { zero };
                            terms[derivatives.second(a, b) * size + j] = term;
                        }
                    }
                }
                for c in 0..channels {
                    for k in 0..count {
                        let mut total = zero;
                        for (term, weight) in terms[k * size..][..size].iter().zip(&weights[c * size..]) {
                            total = term.mul_add(*weight, total);
                        }
                        let sums = &mut sums[(c * count + k) * n..][..n];
                        for (members, term) in batch.iter().zip(total.lanes) {
                            if let Some(&sample) = members.get(i) {
                                sums[sample] += sign * term;
                            }
                        }
                    }
                }
            }
        }
    }
}

/// For each row, a pack for the groups' first members, one for their second, …; padded with zeros.
#[inline(always)]
fn gather<S: Simd>(simd: S, rows: &ArrayRef2<f64>, batch: &[&[usize]], out: &mut Vec<Pack<S>>) {
    let size = batch[0].len();
    out.clear();
    out.resize(rows.nrows() * size, Pack::splat(simd, 0.0));
    for (row, out) in rows.outer_iter().zip(out.chunks_exact_mut(size)) {
        for (lane, members) in batch.iter().enumerate() {
            for (pack, &sample) in out.iter_mut().zip(*members) {
                pack.lanes[lane] = row[sample];
            }
        }
    }
}
