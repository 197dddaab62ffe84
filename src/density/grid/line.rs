//! Many rows of weights along one axis. Eight rows fill the lanes, and share each point's spline.

use ndarray::{ArrayRef2, ArrayViewMut3};

use super::points::Locator;
use super::spline::stencil;
use super::{Grid, blur};
use crate::numeric::simd::{LANES, Pack};
use crate::vectorized;

vectorized! {
    /// `weights` has at most eight rows, and `out` says how many derivatives are wanted.
    pub fn sums[simd](
        grid: &Grid,
        sources: &ArrayRef2<f64>,
        targets: &ArrayRef2<f64>,
        weights: &ArrayRef2<f64>,
        out: ArrayViewMut3<f64>,
    ) {
        let (zero, mut out) = (Pack::splat(simd, 0.0), out);
        let mut packed = vec![zero; sources.ncols()];
        for (lane, row) in weights.outer_iter().enumerate() {
            let row = row.to_slice().expect("contiguous values");
            packed.iter_mut().zip(row).for_each(|(pack, &weight)| pack.lanes[lane] = weight);
        }
        let mut values = vec![[0.0; LANES]; grid.cells() as usize];
        let locator = Locator::<1>::new(grid, &grid.bulk, sources);
        for (i, weights) in packed.iter().enumerate() {
            let Some((node, place)) = locator.locate(i) else { continue };
            let shares = stencil(simd, &place, 0, 0).lanes;
            for (sums, share) in values[node..][..LANES].iter_mut().zip(shares) {
                *sums = weights.mul_add(Pack::splat(simd, share), Pack::new(simd, *sums)).lanes;
            }
        }
        blur::down(blur::rows(values.as_flattened_mut(), LANES));
        let locator = Locator::<1>::new(grid, &grid.covered, targets);
        packed.resize(targets.ncols(), zero);
        macro_rules! read {
            ($($k:literal)*) => {$(
                if $k < out.dim().1 {
                    for (i, sum) in packed.iter_mut().enumerate() {
                        *sum = zero;
                        let Some((node, place)) = locator.locate(i) else { continue };
                        let shares = stencil(simd, &place, 0, $k).lanes;
                        for (nodes, share) in values[node..][..LANES].iter().zip(shares) {
                            *sum = Pack::new(simd, *nodes).mul_add(Pack::splat(simd, share), *sum);
                        }
                    }
                    for (lane, mut out) in out.outer_iter_mut().enumerate() {
                        let row = out.row_mut($k).into_slice().expect("contiguous values");
                        row.iter_mut().zip(&packed).for_each(|(x, sum)| *x = sum.lanes[lane]);
                    }
                }
            )*};
        }
        read!(0 1 2);
    }
}
