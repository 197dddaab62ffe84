//! Kernel sums in linear time: spread the weights on a grid, blur it, and read it at the targets.
//!
//! Spreading and reading use B-splines of order eight, and the blur is the Gaussian with both
//! splines divided out. The result is an exact sum of a smooth, symmetric kernel that differs from
//! the Gaussian by under 5·10⁻⁶ along each axis, with derivatives that are exactly its own.

use std::f64::consts::PI;
use std::sync::LazyLock;

use ndarray::{Array3, ArrayRef2, ArrayViewMut2, Axis};

use super::Derivatives;
use crate::numeric::error::Result;
use crate::numeric::parallel::Context;
use crate::numeric::simd::{LANES, Pack, Simd};
use crate::vectorized;

pub const MAX_AXES: usize = 3;
/// Bandwidths beyond which the kernel counts as zero.
pub const REACH: f64 = 6.0;
const CELLS_PER_BANDWIDTH: f64 = 2.0;
const RADIUS: usize = 8;
const POINTS_PER_TASK: usize = 1024;

/// `SPLINE[k][power][node]`: the k-th derivative, per bandwidth, as a polynomial within one cell.
const SPLINE: [[[f64; LANES]; LANES]; 3] = {
    let mut table = [[[0.0; LANES]; LANES]; 3];
    // B(x) = Σ_i (−1)^i C(8, i) (x − i)₊⁷ / 7!, at x = t + 7 − node.
    const CHOOSE_8: [f64; 8] = [1.0, -8.0, 28.0, -56.0, 70.0, -56.0, 28.0, -8.0];
    const CHOOSE_7: [f64; 8] = [1.0, 7.0, 21.0, 35.0, 35.0, 21.0, 7.0, 1.0];
    let mut entry = 0;
    while entry < LANES * LANES {
        let (power, node) = (entry / LANES, entry % LANES);
        let (mut sum, mut i) = (0.0, 0);
        while i + node < LANES {
            sum += CHOOSE_8[i] * (7 - node - i).pow(7 - power as u32) as f64;
            i += 1;
        }
        let (mut term, mut k) = (sum * CHOOSE_7[power] / 5040.0, 0);
        while k < 3 && k <= power {
            table[k][power - k][node] = term;
            term *= (power - k) as f64 * CELLS_PER_BANDWIDTH;
            k += 1;
        }
        entry += 1;
    }
    table
};

/// One side of the blur, by quadrature of its Fourier transform.
static BLUR: LazyLock<[f64; RADIUS + 1]> = LazyLock::new(|| {
    const STEPS: usize = 64;
    let transform = |w: f64| {
        let gaussian = (-0.5 * (CELLS_PER_BANDWIDTH * w).powi(2)).exp();
        CELLS_PER_BANDWIDTH * (2.0 * PI).sqrt() * gaussian / ((w / 2.0).sin() * 2.0 / w).powi(16)
    };
    let frequencies = || (0..STEPS).map(|step| (step as f64 + 0.5) * PI / STEPS as f64);
    std::array::from_fn(|tap| {
        frequencies().map(|w| transform(w) * (w * tap as f64).cos()).sum::<f64>() / STEPS as f64
    })
});

/// A box: the lowest and highest value along each axis.
pub struct Bounds(Vec<(f64, f64)>);

impl Bounds {
    /// The box round all but the `left_out` most extreme points at each end of each axis.
    pub fn of(points: &ArrayRef2<f64>, left_out: usize) -> Self {
        let range = |row: ndarray::ArrayView1<f64>| {
            if left_out == 0 {
                return extremes(row.as_standard_layout().as_slice().expect("contiguous values"));
            }
            let mut row = row.to_vec();
            let mut nth = |k| *row.select_nth_unstable_by(k, f64::total_cmp).1;
            (nth(left_out), nth(points.ncols() - 1 - left_out))
        };
        Self(points.rows().into_iter().map(range).collect())
    }

    /// The points that lie outside the box, once it is shrunk by `margin`.
    pub fn outside(&self, points: &ArrayRef2<f64>, margin: f64) -> Vec<usize> {
        let beyond = |i: &usize| {
            let mut sides = self.0.iter().zip(points.column(*i));
            sides.any(|(&(low, high), z)| !(low + margin..=high - margin).contains(z))
        };
        (0..points.ncols()).filter(beyond).collect()
    }
}

vectorized! {
    fn extremes[_simd](values: &[f64]) -> (f64, f64) {
        let widen = |(low, high): (f64, f64), &x: &f64| (low.min(x), high.max(x));
        values.iter().fold((f64::INFINITY, f64::NEG_INFINITY), widen)
    }
}

pub struct Grid {
    /// Sources outside this box are ignored.
    pub bulk: Bounds,
    /// Targets outside this box get zero.
    covered: Bounds,
    /// Nodes sit at whole multiples of the spacing, so the sums do not depend on the box.
    first_cell: Vec<f64>,
    shape: Vec<f64>,
}

impl Grid {
    pub fn new(bulk: Bounds, targets: &Bounds) -> Self {
        let widen = |(&(low, high), &(first, last)): (&(f64, f64), &(f64, f64))| {
            (first.max(low - REACH).min(low), last.min(high + REACH).max(high))
        };
        let covered = Bounds(bulk.0.iter().zip(&targets.0).map(widen).collect());
        let cell = |z: f64| (z * CELLS_PER_BANDWIDTH).floor();
        let first_cell = covered.0.iter().map(|range| cell(range.0)).collect();
        let length = |&(low, high): &(f64, f64)| cell(high) - cell(low) + LANES as f64;
        let mut shape: Vec<f64> = covered.0.iter().map(length).collect();
        if let Some(last) = shape.last_mut() {
            *last = (*last / LANES as f64).ceil() * LANES as f64;
        }
        Self { bulk, covered, first_cell, shape }
    }

    /// A float, since far outliers would overflow an integer.
    pub fn cells(&self) -> f64 {
        self.shape.iter().product()
    }

    pub fn sums(
        &self,
        sources: &ArrayRef2<f64>,
        targets: &ArrayRef2<f64>,
        weights: &ArrayRef2<f64>,
        derivatives: Derivatives,
        context: Context,
    ) -> Result<Array3<f64>> {
        let (sources, targets) = (sources.as_standard_layout(), targets.as_standard_layout());
        let weights = weights.as_standard_layout();
        let (n, cells) = (sources.ncols(), self.cells() as usize);
        let mut out = Array3::zeros((weights.nrows(), derivatives.count(), targets.ncols()));
        // Each piece spreads on a grid of its own, which pays only when it has many points.
        let pieces =
            (n / (POINTS_PER_TASK + cells / 4)).clamp(1, (8 / weights.nrows().max(1)).max(1));
        let size = n.div_ceil(pieces);
        let channels = weights.outer_iter().zip(out.outer_iter_mut()).collect();
        let done = context.map_items(channels, |(weights, mut out)| {
            let points = sources.axis_chunks_iter(Axis(1), size);
            let pieces = points.zip(weights.axis_chunks_iter(Axis(0), size)).collect();
            let grids = context.map_items(pieces, |(points, weights)| {
                spread(self, &points, weights.as_slice().expect("contiguous values"))
            })?;
            let add = |mut sum: Vec<f64>, other: Vec<f64>| {
                sum.iter_mut().zip(other).for_each(|(sum, x)| *sum += x);
                sum
            };
            let mut values = grids.into_iter().reduce(add).expect("at least one sample");
            blur(&self.shape, &mut values);
            let blocks = targets.axis_chunks_iter(Axis(1), POINTS_PER_TASK);
            let tasks = blocks.zip(out.axis_chunks_iter_mut(Axis(1), POINTS_PER_TASK)).collect();
            context.map_items(tasks, |(points, out)| read(self, &values, &points, derivatives, out))
        })?;
        done.into_iter().try_for_each(|channel| channel.map(drop))?;
        Ok(out)
    }
}

/// Finds points on a grid of `D` axes.
struct Locator<'a, const D: usize> {
    rows: [&'a [f64]; D],
    bounds: [(f64, f64); D],
    first_cell: [f64; D],
    strides: [usize; D],
}

impl<'a, const D: usize> Locator<'a, D> {
    #[inline(always)]
    fn new(grid: &Grid, bounds: &Bounds, points: &'a ArrayRef2<f64>) -> Self {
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
    fn locate(&self, i: usize) -> Option<(usize, [f64; D])> {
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

/// The spline's `k`-th derivative at the eight nodes of the axis that is `back` before the last.
#[inline(always)]
fn stencil<S: Simd>(simd: S, place: &[f64], back: usize, k: usize) -> Pack<S> {
    if place.len() <= back {
        return Pack::splat(simd, 1.0);
    }
    let t = Pack::splat(simd, place[place.len() - 1 - back]);
    let mut value = Pack::new(simd, SPLINE[k][7 - k]);
    for power in (0..7 - k).rev() {
        value = value.mul_add(t, Pack::new(simd, SPLINE[k][power]));
    }
    value
}

vectorized! {
    fn spread[simd](grid: &Grid, points: &ArrayRef2<f64>, weights: &[f64]) -> Vec<f64> {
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
) -> Vec<f64> {
    let mut values = vec![0.0; grid.cells() as usize];
    let locator = Locator::<D>::new(grid, &grid.bulk, points);
    let ((planes, plane_step), (rows, row_step)) = (locator.span(2), locator.span(1));
    for (i, &weight) in weights.iter().enumerate() {
        let Some((node, place)) = locator.locate(i) else { continue };
        let along = stencil(simd, &place, 0, 0) * Pack::splat(simd, weight);
        let (down, deep) = (stencil(simd, &place, 1, 0), stencil(simd, &place, 2, 0));
        for plane in 0..planes {
            let along = along * Pack::splat(simd, deep.lanes[plane]);
            for row in 0..rows {
                let at = node + plane * plane_step + row * row_step;
                let nodes = &mut values[at..at + LANES];
                along
                    .mul_add(Pack::splat(simd, down.lanes[row]), Pack::load(simd, nodes))
                    .store(nodes);
            }
        }
    }
    values
}

vectorized! {
    fn blur[simd](shape: &[f64], values: &mut [f64]) {
        let mut taps = [Pack::splat(simd, 0.0); RADIUS + 1];
        for (tap, &weight) in taps.iter_mut().zip(BLUR.iter()) {
            *tap = Pack::splat(simd, weight);
        }
        let mut stride = shape[shape.len() - 1] as usize;
        let mut padded = vec![0.0; stride + 2 * RADIUS];
        for row in values.chunks_exact_mut(stride) {
            padded[RADIUS..RADIUS + stride].copy_from_slice(row);
            for at in (0..stride).step_by(LANES) {
                filter::<_, 1>(simd, &taps, &padded[at..]).store(&mut row[at..]);
            }
        }
        for &length in shape.iter().rev().skip(1) {
            let length = length as usize;
            let mut padded = vec![0.0; (length + 2 * RADIUS) * LANES];
            for slab in values.chunks_exact_mut(length * stride) {
                for column in (0..stride).step_by(LANES) {
                    for i in 0..length {
                        let nodes = Pack::load(simd, &slab[i * stride + column..]);
                        nodes.store(&mut padded[(i + RADIUS) * LANES..]);
                    }
                    for i in 0..length {
                        let blurred = filter::<_, LANES>(simd, &taps, &padded[i * LANES..]);
                        blurred.store(&mut slab[i * stride + column..]);
                    }
                }
            }
            stride *= length;
        }
    }
}

/// The blur of eight nodes whose neighbours lie `STEP` apart in `window`.
#[inline(always)]
fn filter<S: Simd, const STEP: usize>(
    simd: S,
    taps: &[Pack<S>; RADIUS + 1],
    window: &[f64],
) -> Pack<S> {
    let window = &window[..2 * RADIUS * STEP + LANES];
    let mut sum = taps[0] * Pack::load(simd, &window[RADIUS * STEP..]);
    for k in 1..=RADIUS {
        let before = Pack::load(simd, &window[(RADIUS - k) * STEP..]);
        sum = taps[k].mul_add(before + Pack::load(simd, &window[(RADIUS + k) * STEP..]), sum);
    }
    sum
}

vectorized! {
    fn read[simd](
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
        let mut sums = [[zero; 3]; 3];
        for plane in 0..planes {
            let mut down = [zero; 3];
            for row in 0..rows {
                let at = node + plane * plane_step + row * row_step;
                let nodes = Pack::load(simd, &values[at..at + LANES]);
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
