//! Spreads the weights of points on a grid, and reads a grid at points.

use ndarray::{ArrayRef2, ArrayViewMut2};

use super::spline::stencil;
use super::{Bounds, CELLS_PER_BANDWIDTH, Grid};
use crate::density::Derivatives;
use crate::numeric::simd::{LANES, Pack, Simd};
use crate::vectorized;

/// Finds points on a grid of `D` axes.
pub struct Locator<'a, const D: usize> {
    rows: [&'a [f64]; D],
    bounds: [(f64, f64); D],
    first_cell: [f64; D],
    strides: [usize; D],
}

impl<'a, const D: usize> Locator<'a, D> {
    #[inline(always)]
    pub fn new(grid: &Grid, bounds: &Bounds, points: &'a ArrayRef2<f64>) -> Self {
        use std::array::from_fn;
        Self {
            rows: from_fn(|a| points.row(a).to_slice().expect("contiguous values")),
            bounds: from_fn(|a| bounds.0[a]),
            first_cell: from_fn(|a| grid.first_cell[a]),
            strides: from_fn(|a| grid.shape[a + 1..].iter().product::<f64>() as usize),
        }
    }

    /// The first node that point `i` touches, and its place within the cell.
    #[inline(always)]
    pub fn locate(&self, i: usize) -> Option<(usize, [f64; D])> {
        let (mut node, mut place) = (0, [0.0; D]);
        for (a, place) in place.iter_mut().enumerate() {
            let z = self.rows[a][i];
            if !(self.bounds[a].0..=self.bounds[a].1).contains(&z) {
                return None;
            }
            let cell = (z * CELLS_PER_BANDWIDTH).floor();
            node += (cell - self.first_cell[a]) as u32 as usize * self.strides[a];
            *place = z * CELLS_PER_BANDWIDTH - cell;
        }
        Some((node, place))
    }

    /// How many nodes a point touches along the axis that is `back` before the last, and their step.
    #[inline(always)]
    fn span(&self, back: usize) -> (usize, usize) {
        if D > back { (LANES, self.strides[D - 1 - back]) } else { (1, 0) }
    }
}

vectorized! {
    /// The first node of the slabs that the points touch, and the values from there on.
    pub fn spread[simd](grid: &Grid, points: &ArrayRef2<f64>, weights: &[f64]) -> (usize, Vec<f64>) {
        match points.nrows() {
            1 => spread_on::<_, 1>(simd, grid, points, weights),
            2 => spread_on::<_, 2>(simd, grid, points, weights),
            _ => spread_on::<_, 3>(simd, grid, points, weights),
        }
    }
}

#[inline(always)]
fn spread_on<S: Simd, const D: usize>(
    simd: S,
    grid: &Grid,
    points: &ArrayRef2<f64>,
    weights: &[f64],
) -> (usize, Vec<f64>) {
    let nodes = grid.nodes_near(points);
    let (first, mut values) = (nodes.start, vec![0.0; nodes.len()]);
    let locator = Locator::<D>::new(grid, &grid.bulk, points);
    let ((planes, plane_step), (rows, row_step)) = (locator.span(2), locator.span(1));
    for (i, &weight) in weights.iter().enumerate() {
        let Some((node, place)) = locator.locate(i) else { continue };
        let along = stencil(simd, &place, 0, 0) * Pack::splat(simd, weight);
        let (down, deep) = (stencil(simd, &place, 1, 0), stencil(simd, &place, 2, 0));
        let last = (planes - 1) * plane_step + (rows - 1) * row_step;
        let near = &mut values[node - first..][..last + LANES];
        for plane in 0..planes {
            let along = along * Pack::splat(simd, deep.lanes[plane]);
            for row in 0..rows {
                let at = plane * plane_step + row * row_step;
                // SAFETY: `at` is at most `last`.
                let nodes = unsafe { near.get_unchecked_mut(at..at + LANES) };
                along
                    .mul_add(Pack::splat(simd, down.lanes[row]), Pack::load(simd, nodes))
                    .store(nodes);
            }
        }
    }
    (first, values)
}

vectorized! {
    pub fn read[simd](
        grid: &Grid,
        values: &[f64],
        points: &ArrayRef2<f64>,
        derivatives: Derivatives,
        out: ArrayViewMut2<f64>,
    ) {
        macro_rules! cases {
            ($(($d:literal, $axes:literal, $order:literal))*) => {
                match (points.nrows(), derivatives.axes * derivatives.order.min(1), derivatives.order) {
                    $(($d, $axes, $order) => {
                        read_on::<_, $d, $axes, $order>(simd, grid, values, points, out)
                    })*
                    other => unreachable!("no grid derivatives for {other:?}"),
                }
            };
        }
        cases!((1, 0, 0) (1, 1, 1) (1, 1, 2) (2, 0, 0) (2, 1, 1) (2, 1, 2) (2, 2, 1) (2, 2, 2)
            (3, 0, 0) (3, 2, 1) (3, 2, 2) (3, 3, 1) (3, 3, 2))
    }
}

#[inline(always)]
#[expect(clippy::needless_range_loop, reason = "counted loops are what the compiler unrolls")]
fn read_on<S: Simd, const D: usize, const AXES: usize, const ORDER: usize>(
    simd: S,
    grid: &Grid,
    values: &[f64],
    points: &ArrayRef2<f64>,
    mut out: ArrayViewMut2<f64>,
) {
    let zero = Pack::splat(simd, 0.0);
    let locator = Locator::<D>::new(grid, &grid.covered, points);
    let ((planes, plane_step), (rows, row_step)) = (locator.span(2), locator.span(1));
    let mut out: Vec<_> = out.outer_iter_mut().filter_map(|row| row.into_slice()).collect();
    // Entry `back` is for the axis that is so far before the last.
    let orders: [usize; 3] =
        std::array::from_fn(|back| if back < D && D - 1 - back < AXES { ORDER } else { 0 });
    for i in 0..points.ncols() {
        let Some((node, place)) = locator.locate(i) else { continue };
        let mut stencils = [[zero; 3]; 3];
        for back in 0..3 {
            for k in 0..orders[back] + 1 {
                stencils[back][k] = stencil(simd, &place, back, k);
            }
        }
        let last = (planes - 1) * plane_step + (rows - 1) * row_step;
        let (near, mut sums) = (&values[node..][..last + LANES], [[zero; 3]; 3]);
        for plane in 0..planes {
            let mut down = [zero; 3];
            for row in 0..rows {
                let at = plane * plane_step + row * row_step;
                // SAFETY: `at` is at most `last`.
                let nodes = Pack::load(simd, unsafe { near.get_unchecked(at..at + LANES) });
                for k in 0..orders[1] + 1 {
                    down[k] = nodes.mul_add(Pack::splat(simd, stencils[1][k].lanes[row]), down[k]);
                }
            }
            for j in 0..orders[2] + 1 {
                let deep = Pack::splat(simd, stencils[2][j].lanes[plane]);
                for k in 0..orders[1].min(ORDER - j) + 1 {
                    sums[j][k] = down[k].mul_add(deep, sums[j][k]);
                }
            }
        }
        // A macro, since a closure would be compiled without the chosen instructions.
        macro_rules! derivative {
            ($slot:expr, $($axis:expr),*) => {{
                let order = |place: usize| 0 $(+ usize::from($axis + 3 - D == place))*;
                out[$slot][i] = (sums[order(0)][order(1)] * stencils[0][order(2)]).sum();
            }};
        }
        out[0][i] = (sums[0][0] * stencils[0][0]).sum();
        for a in 0..AXES {
            derivative!(1 + a, a);
            for b in 0..(a + 1) * (ORDER / 2) {
                derivative!(Derivatives { axes: AXES, order: ORDER }.second(a, b), a, b);
            }
        }
    }
}
