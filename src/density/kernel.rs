//! Σ_j w_j K(t − s_j) at many targets t, by whichever path is cheaper for the size.

use ndarray::{Array3, ArrayRef2, ArrayView2};

use super::grid::{self, Bounds, Grid};
use super::{exact, within};
use crate::numeric::error::{Error, Result};
use crate::numeric::parallel::Context;
use crate::numeric::vectors::columns;
use crate::stats::groups::Groups;

/// More pairs than this take minutes for each sum.
pub const MAX_PAIRS: f64 = 4e10;
const MAX_CELLS: f64 = 3e7;
/// Of placing a point on a grid of one, two or three axes.
const POINT_COSTS: [f64; grid::MAX_AXES] = [6.0, 12.0, 160.0];
/// A larger group gets kernel sums of its own.
const SMALL_GROUP: usize = 40;

/// Only tests and benchmarks ask for a particular path.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Path {
    Cheaper,
    Exact,
    Grid,
}

/// Derivatives up to `order` in the target's first `axes` coordinates.
///
/// They are numbered: the value, then ∂_a, then ∂_a∂_b for b ≤ a.
#[derive(Clone, Copy)]
pub struct Derivatives {
    pub axes: usize,
    pub order: usize,
}

impl Derivatives {
    pub const NONE: Self = Self { axes: 0, order: 0 };

    pub fn count(self) -> usize {
        [1, 1 + self.axes, self.second(self.axes, 0)][self.order]
    }

    pub const fn second(self, a: usize, b: usize) -> usize {
        let (high, low) = if a > b { (a, b) } else { (b, a) };
        1 + self.axes + high * (high + 1) / 2 + low
    }
}

/// The bulk of the sources goes on a grid; outliers, which would stretch it, are summed exactly.
struct Split {
    grid: Grid,
    outliers: Vec<usize>,
    /// The targets that an outlier may reach.
    fringe: Vec<usize>,
}

pub struct Kernel<'a> {
    sources: ArrayView2<'a, f64>,
    targets: ArrayView2<'a, f64>,
    split: Option<Split>,
    groups: Option<&'a Groups>,
    /// Of one sum, in units of one exact pair.
    pub cost: f64,
}

impl<'a> Kernel<'a> {
    /// Each point is both a source and a target, so its own term is in its sum.
    pub fn among(points: ArrayView2<'a, f64>) -> Result<Self> {
        Self::between(points, points)
    }

    pub fn between(sources: ArrayView2<'a, f64>, targets: ArrayView2<'a, f64>) -> Result<Self> {
        Self::by_path(sources, targets, Path::Cheaper)
    }

    pub fn by_path(
        sources: ArrayView2<'a, f64>,
        targets: ArrayView2<'a, f64>,
        path: Path,
    ) -> Result<Self> {
        let (axes, n, m) = (sources.nrows(), sources.ncols() as f64, targets.ncols() as f64);
        let (mut split, mut cost) = (None, n * m);
        let least = Self::least_cost(axes, n, m);
        let may_pay = path == Path::Grid || (path == Path::Cheaper && least < cost);
        if may_pay && (1..=grid::MAX_AXES).contains(&axes) && n * m > 0.0 {
            let candidate = Split::new(&sources, &targets);
            let cells = candidate.grid.cells();
            let on_grid = (n + m) * POINT_COSTS[axes - 1] + cells * 1.5 * axes as f64;
            if cells <= MAX_CELLS && (path == Path::Grid || on_grid < cost) {
                (split, cost) = (Some(candidate), on_grid);
            }
        }
        if split.is_none() && n * m > MAX_PAIRS {
            return Err(Error::Input(format!(
                "kernel sums over {n} by {m} points in {axes} dimensions would take too long; \
                 use a wider bandwidth, fewer indices or fewer rows"
            )));
        }
        Ok(Self { sources, targets, split, groups: None, cost })
    }

    /// What `cost` cannot be under, for `n` sources and `m` targets.
    pub fn least_cost(axes: usize, n: f64, m: f64) -> f64 {
        POINT_COSTS.get(axes.wrapping_sub(1)).map_or(n * m, |each| (each * (n + m)).min(n * m))
    }

    /// Leaves the rest of its group out of each sample's sum. Source i and target i must be one sample.
    pub fn apart(self, groups: Option<&'a Groups>) -> Self {
        Self { groups, ..self }
    }

    /// One sum for each row of `weights`, derivative and target, indexed in that order.
    pub fn sums(
        &self,
        weights: &ArrayRef2<f64>,
        derivatives: Derivatives,
        context: Context,
    ) -> Result<Array3<f64>> {
        let mut sums = self.over_all_pairs(weights, derivatives, context)?;
        let Some(groups) = self.groups else { return Ok(sums) };
        let members = (0..groups.count()).map(|group| groups.members(group));
        let shared: Vec<_> = members.take_while(|members| members.len() > 1).collect();
        let (large, small) = shared.split_at(shared.partition_point(|x| x.len() > SMALL_GROUP));
        let points = within::Points { sources: &self.sources, targets: &self.targets, weights };
        within::correct(&points, small, false, derivatives, &mut sums);
        for &members in large {
            let [sources, targets, weights] =
                [points.sources, points.targets, weights].map(|a| columns(a, members));
            let inside = Kernel::between(sources.view(), targets.view())?;
            let inside = inside.over_all_pairs(&weights, derivatives, context)?;
            for (mut sums, inside) in sums.rows_mut().into_iter().zip(inside.rows()) {
                members.iter().zip(inside).for_each(|(&i, term)| sums[i] -= term);
            }
        }
        let each: Vec<_> = large.iter().flat_map(|members| members.chunks(1)).collect();
        within::correct(&points, &each, true, derivatives, &mut sums);
        Ok(sums)
    }

    fn over_all_pairs(
        &self,
        weights: &ArrayRef2<f64>,
        derivatives: Derivatives,
        context: Context,
    ) -> Result<Array3<f64>> {
        let (sources, targets) = (&self.sources, &self.targets);
        let Some(Split { grid, outliers, fringe }) = &self.split else {
            return exact::sums(sources, targets, weights, derivatives, context);
        };
        let mut sums = grid.sums(sources, targets, weights, derivatives, context)?;
        if !outliers.is_empty() {
            let rest = exact::sums(
                &columns(sources, outliers),
                &columns(targets, fringe),
                &columns(weights, outliers),
                derivatives,
                context,
            )?;
            for (mut sums, rest) in sums.rows_mut().into_iter().zip(rest.rows()) {
                fringe.iter().zip(rest).for_each(|(&i, term)| sums[i] += term);
            }
        }
        Ok(sums)
    }
}

impl Split {
    fn new(sources: &ArrayRef2<f64>, targets: &ArrayRef2<f64>) -> Self {
        let n = sources.ncols();
        let reached = Bounds::of(targets, 0);
        let mut grid = Grid::new(Bounds::of(sources, 0), &reached);
        // A grid this small costs about as much as placing the points on it.
        let affordable = 4096.0 + n as f64 * [1.0, 8.0, 64.0][sources.nrows() - 1];
        // Leaving out O(√n) points keeps their exact pairs O(n).
        let most = (2 * n.isqrt()).min(n / 8);
        let mut left_out = 0;
        while grid.cells() > affordable && left_out < most {
            left_out = (4 * left_out + 2).min(most);
            grid = Grid::new(Bounds::of(sources, left_out), &reached);
        }
        let outside = |points: &ArrayRef2<f64>, margin: f64| match left_out {
            0 => Vec::new(),
            _ => grid.bulk.outside(points, margin),
        };
        Self { outliers: outside(sources, 0.0), fringe: outside(targets, grid::REACH), grid }
    }
}

#[cfg(test)]
mod tests {
    use ndarray::Array2;

    use super::*;

    fn scatter(rows: usize, columns: usize, width: f64) -> Array2<f64> {
        let noise = |i: usize, j: usize| (((i * 7919 + j * j * 31 + 1) as f64).sin() * 1e4).fract();
        Array2::from_shape_fn((rows, columns), |(i, j)| width * noise(i, j))
    }

    fn scalar(
        points: &Array2<f64>,
        weights: &Array2<f64>,
        wanted: Derivatives,
        labels: &[usize],
    ) -> Array3<f64> {
        let n = points.ncols();
        let mut sums = Array3::zeros((weights.nrows(), wanted.count(), n));
        for ((c, j), weight) in weights.indexed_iter() {
            for i in (0..n).filter(|&i| i == j || labels[i] != labels[j]) {
                let gap = &points.column(i) - &points.column(j);
                let term = weight * (-0.5 * gap.dot(&gap)).exp();
                sums[[c, 0, i]] += term;
                for a in 0..wanted.axes {
                    sums[[c, 1 + a, i]] -= gap[a] * term;
                    for b in 0..=a {
                        let shape = gap[a] * gap[b] - f64::from(a == b);
                        sums[[c, wanted.second(a, b), i]] += shape * term;
                    }
                }
            }
        }
        sums
    }

    #[test]
    fn both_paths_match_a_scalar_loop_with_outliers() {
        crate::numeric::simd::on_every_instruction_set(check_paths);
    }

    fn check_paths() {
        for (rows, axes) in [(1, 1), (2, 1), (2, 2), (3, 2), (3, 3), (4, 3)] {
            let mut points = scatter(rows, 101, 5.0);
            points[[0, 3]] = 1e7;
            points[[0, 4]] = 1e7 + 0.5;
            points[[rows - 1, 9]] = -300.0;
            let (weights, wanted) =
                (scatter(if rows == 1 { 9 } else { 2 }, 101, 1.0), Derivatives { axes, order: 2 });
            // One large group, some small ones of unequal size, and some samples alone.
            let labels: Vec<_> =
                (0..101).map(|i| if i % 2 == 0 { 0 } else { i * i / 170 }).collect();
            let groups = Groups::new(labels.clone());
            let apart = Kernel::by_path(points.view(), points.view(), Path::Exact)
                .unwrap()
                .apart(Some(&groups));
            let errors = apart.sums(&weights, wanted, Context::SERIAL).unwrap()
                - scalar(&points, &weights, wanted, &labels);
            assert!(errors.iter().all(|x| x.abs() < if rows > 2 { 1e-11 } else { 2e-3 }));
            let expected = scalar(&points, &weights, wanted, &Vec::from_iter(0..101));
            for (path, tolerance) in [(Path::Exact, 1e-11), (Path::Grid, 2e-3)] {
                let kernel = Kernel::by_path(points.view(), points.view(), path).unwrap();
                assert_eq!(kernel.split.is_some(), path == Path::Grid && rows <= 3);
                let sums = kernel.sums(&weights, wanted, Context::SERIAL).unwrap();
                let error = (&sums - &expected).fold(0.0, |most: f64, x| most.max(x.abs()));
                assert!(error < tolerance, "{path:?} in {rows} dimensions: {error}");
            }
        }
    }
}
