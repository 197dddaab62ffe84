//! Both terms of the leave-one-out likelihood in one sweep, which visits each pair of samples once.
//!
//! On a few hundred samples, or with three indices, that is several times quicker than kernel sums.

use ndarray::{Array1, Array2, Array3, ArrayRef1, ArrayRef2};

use super::evaluation::{Evaluation, Level, sum_of_logs};
use super::regression::MAX_INDICES;
use crate::numeric::error::Result;
use crate::numeric::parallel::Context;
use crate::numeric::simd::{LANES, Pack, Simd};
use crate::stats::groups::Groups;
use crate::vectorized;

/// The cost of a pair, in the units of `Kernel::cost`.
pub const COST: f64 = 0.3;
const SAMPLES_PER_TASK: usize = 100;
const MAX_TASKS: usize = 16;
/// Where the padding lies, out of every sample's reach.
const FAR: f64 = 1e30;
const MAX_SUMS: usize = MAX_INDICES * (MAX_INDICES + 3) / 2;

/// What a sweep sums for each sample, over the others. K is the kernel with y, and then without.
#[derive(Clone, Copy, PartialEq)]
enum Sums {
    /// K.
    Masses,
    /// K, and then K·gap along each index.
    Slopes,
    /// w·gap along each index, where w is the difference between the two (r_i + r_j)K.
    Scores,
    /// The same, and then w(gap_a·gap_b − δ_ab) for b ≤ a.
    Curvatures,
}

impl Sums {
    const fn count(self, d: usize) -> usize {
        match self {
            Self::Masses => 2,
            Self::Slopes => 2 + 2 * d,
            Self::Scores => d,
            Self::Curvatures => d * (d + 3) / 2,
        }
    }
}

/// The samples, group by group.
struct Sweep {
    /// Rows of whole packs: the indices, y, and the two r.
    rows: Array2<f64>,
    /// The first sample past each one's group.
    partners: Vec<usize>,
}

/// `points` holds the indices and then y. `level` is at most `RoughHessian`.
pub fn evaluate(
    points: &ArrayRef2<f64>,
    marginal: &ArrayRef1<f64>,
    groups: Option<&Groups>,
    level: Level,
    context: Context,
) -> Result<Evaluation> {
    let (d, n) = (points.nrows() - 1, points.ncols());
    let (mut order, mut partners): (Vec<_>, Vec<_>) = ((0..n).collect(), (1..=n).collect());
    if let Some(groups) = groups {
        (order, partners) = Default::default();
        for members in (0..groups.count()).map(|group| groups.members(group)) {
            order.extend(members);
            partners.resize(order.len(), order.len());
        }
    }
    let mut rows = Array2::from_elem((d + 3, n.next_multiple_of(LANES)), FAR);
    for (mut row, points) in rows.outer_iter_mut().zip(points.outer_iter()) {
        row.iter_mut().zip(&order).for_each(|(x, &i)| *x = points[i]);
    }
    let mut sweep = Sweep { rows, partners };
    let curved = level == Level::RoughHessian;
    let first = sweep.run(if curved { Sums::Slopes } else { Sums::Masses }, context)?;
    let joint = Array1::from_shape_fn(n, |at| first[[0, at]] + marginal[order[at]]);
    let alone = Array1::from_shape_fn(n, |at| first[[1, at]] + 1.0);
    let value = sum_of_logs(&joint) - sum_of_logs(&alone);
    let mut out = Evaluation { value, ..Default::default() };
    if level == Level::Value {
        return Ok(out);
    }
    for (row, totals) in [(d + 1, joint), (d + 2, alone)] {
        sweep.rows.row_mut(row).iter_mut().zip(&totals).for_each(|(r, total)| *r = total.recip());
    }
    let second = sweep.run(if curved { Sums::Curvatures } else { Sums::Scores }, context)?;
    out.scores = Array2::zeros((d, n));
    for (mut scores, sums) in out.scores.outer_iter_mut().zip(second.outer_iter()) {
        order.iter().zip(sums).for_each(|(&i, &sum)| scores[i] = sum);
    }
    if curved {
        out.curvatures = Array3::zeros((d, d, n));
        for (k, (a, b)) in (0..d).flat_map(|a| (0..=a).map(move |b| (a, b))).enumerate() {
            for (at, &i) in order.iter().enumerate() {
                let slopes = |term: usize| {
                    let r = sweep.rows[[d + 1 + term, at]];
                    r * r * first[[2 + 2 * a + term, at]] * first[[2 + 2 * b + term, at]]
                };
                let curvature = second[[d + k, at]] - slopes(0) + slopes(1);
                (out.curvatures[[a, b, i]], out.curvatures[[b, a, i]]) = (curvature, curvature);
            }
        }
    }
    Ok(out)
}

impl Sweep {
    fn run(&self, sums: Sums, context: Context) -> Result<Array2<f64>> {
        let tasks = 1 << (self.partners.len() / SAMPLES_PER_TASK).clamp(1, MAX_TASKS).ilog2();
        // A function for each number of indices; one for all would overflow an unoptimised stack.
        macro_rules! cases {
            ($($d:literal)*) => {
                match self.rows.nrows() - 3 {
                    $($d => {
                        vectorized! {
                            fn part[simd](of: &Sweep, sums: Sums, share: (usize, usize), context: Context)
                                -> Result<Array2<f64>> {
                                sweep::<_, $d>(simd, of, sums, share, context)
                            }
                        }
                        context.map(tasks, |task| part(self, sums, (task, tasks), context))?
                    })*
                    _ => unreachable!("at most {MAX_INDICES} indices"),
                }
            };
        }
        let parts = cases!(1 2 3 4 5 6);
        parts.into_iter().reduce(|sum, part| Ok(sum? + part?)).expect("at least one task")
    }
}

/// The pairs whose first sample is `task`, or any multiple of `tasks` after it.
#[inline(always)]
fn sweep<S: Simd, const D: usize>(
    simd: S,
    of: &Sweep,
    sums: Sums,
    (task, tasks): (usize, usize),
    context: Context,
) -> Result<Array2<f64>> {
    let width = of.rows.ncols();
    let (packs, zero) = (width / LANES, Pack::splat(simd, 0.0));
    let values = of.rows.as_slice().expect("row-major order").as_chunks::<LANES>().0;
    let mut points = Vec::with_capacity(values.len());
    for j in 0..packs {
        for a in 0..D + 3 {
            points.push(Pack::new(simd, values[a * packs + j]));
        }
    }
    let count = sums.count(D);
    let (mut totals, mut kernels) = (vec![zero; count * packs], vec![[zero; 2]; packs]);
    for (i, &partner) in of.partners.iter().enumerate().skip(task).step_by(tasks) {
        if partner == of.partners.len() {
            break;
        }
        if i / tasks % 256 == 255 {
            context.check()?;
        }
        add_row::<_, D>(simd, &points, i, partner, sums, &mut kernels, &mut totals);
    }
    let mut out = Array2::zeros((count, width));
    let values = out.as_slice_mut().expect("row-major order").as_chunks_mut::<LANES>().0;
    for (j, totals) in totals.chunks_exact(count).enumerate() {
        for (k, total) in totals.iter().enumerate() {
            values[k * packs + j] = total.lanes;
        }
    }
    Ok(out)
}

/// Adds the pairs of sample `i` with each from `partner` on, to the totals of both.
#[inline(always)]
fn add_row<S: Simd, const D: usize>(
    simd: S,
    points: &[Pack<S>],
    i: usize,
    partner: usize,
    sums: Sums,
    kernels: &mut [[Pack<S>; 2]],
    totals: &mut [Pack<S>],
) {
    let zero = Pack::splat(simd, 0.0);
    let mut here = [zero; MAX_INDICES + 3];
    for a in 0..D + 3 {
        here[a] = Pack::splat(simd, points[i / LANES * (D + 3) + a].lanes[i % LANES]);
    }
    let first = partner / LANES;
    let (others, kernels) = (points[first * (D + 3)..].chunks_exact(D + 3), &mut kernels[first..]);
    for (kernel, there) in kernels.iter_mut().zip(others.clone()) {
        let mut square = (there[0] - here[0]) * (there[0] - here[0]);
        for a in 1..D {
            square = (there[a] - here[a]).mul_add(there[a] - here[a], square);
        }
        let with_y = (there[D] - here[D]).mul_add(there[D] - here[D], square);
        *kernel = [with_y.gaussian(), square.gaussian()];
    }
    let later = Pack::last_lanes(simd, LANES - partner % LANES);
    kernels[0] = [kernels[0][0] * later, kernels[0][1] * later];

    // A macro, so that each kind of sum gets a loop of its own.
    macro_rules! add {
        ($sums:expr) => {{
            let (count, mut own) = ($sums.count(D), [zero; MAX_SUMS]);
            let theirs = totals[first * count..].chunks_exact_mut(count);
            for ((kernel, there), theirs) in kernels.iter().zip(others).zip(theirs) {
                if matches!($sums, Sums::Masses | Sums::Slopes) {
                    for term in 0..2 {
                        own[term] = own[term] + kernel[term];
                        theirs[term] = theirs[term] + kernel[term];
                        for a in 0..count / 2 - 1 {
                            let (k, slope) =
                                (2 + 2 * a + term, kernel[term] * (there[a] - here[a]));
                            (own[k], theirs[k]) = (own[k] + slope, theirs[k] - slope);
                        }
                    }
                    continue;
                }
                let weight = (here[D + 1] + there[D + 1]) * kernel[0]
                    - (here[D + 2] + there[D + 2]) * kernel[1];
                for a in 0..D {
                    let slope = weight * (there[a] - here[a]);
                    (own[a], theirs[a]) = (own[a] + slope, theirs[a] - slope);
                    for b in 0..if $sums == Sums::Curvatures { a + 1 } else { 0 } {
                        let (k, bend) = (D + a * (a + 1) / 2 + b, slope * (there[b] - here[b]));
                        let bend = if a == b { bend - weight } else { bend };
                        (own[k], theirs[k]) = (own[k] + bend, theirs[k] + bend);
                    }
                }
            }
            for k in 0..count {
                totals[i / LANES * count + k].lanes[i % LANES] += own[k].sum();
            }
        }};
    }
    match sums {
        Sums::Masses => add!(Sums::Masses),
        Sums::Slopes => add!(Sums::Slopes),
        Sums::Scores => add!(Sums::Scores),
        Sums::Curvatures => add!(Sums::Curvatures),
    }
}
