//! k-means with greedy k-means++ starts, and the Davies–Bouldin index of its clusters.

use ndarray::{Array2, ArrayRef2, ArrayView2};

use crate::numeric::error::Result;
use crate::numeric::parallel::Context;
use crate::vectorized;

/// Points are stored coordinate by coordinate in groups of this many, so that loops vectorise.
const WIDTH: usize = 32;

pub struct Points {
    count: usize,
    dimension: usize,
    groups: Vec<[f64; WIDTH]>,
    rows: Vec<f64>,
}

/// Lloyd's steps stop once the sum of squares falls by less than this share, or after this many.
#[derive(Clone, Copy)]
pub struct Stop {
    pub share: f64,
    pub steps: usize,
}

pub struct Clustering {
    /// The mean of each cluster.
    pub centres: Array2<f64>,
    pub labels: Vec<u32>,
    sum_of_squares: f64,
}

vectorized! {
    /// Each point's nearest centre, and its squared distance from it.
    fn nearest[_simd](points: &Points, centres: &[f64], labels: &mut [u32], squares: &mut [f64]) {
        let outputs = labels.chunks_mut(WIDTH).zip(squares.chunks_mut(WIDTH));
        for (group, (labels, squares)) in points.groups.chunks(points.dimension).zip(outputs) {
            let (mut least, mut best) = ([f64::INFINITY; WIDTH], [0.0; WIDTH]);
            for (label, centre) in centres.chunks(points.dimension).enumerate() {
                let mut sum = [0.0; WIDTH];
                for (x, c) in group.iter().zip(centre) {
                    for i in 0..WIDTH {
                        sum[i] += (x[i] - c) * (x[i] - c);
                    }
                }
                for i in 0..WIDTH {
                    let nearer = sum[i] < least[i];
                    best[i] = if nearer { label as f64 } else { best[i] };
                    least[i] = if nearer { sum[i] } else { least[i] };
                }
            }
            squares.iter_mut().zip(least).for_each(|(out, square)| *out = square);
            // Adding 2⁵² leaves a whole number in the low bits, which vectorises where `as` does not.
            let whole = best.map(|label| (label + (1u64 << 52) as f64).to_bits() as u32);
            labels.iter_mut().zip(whole).for_each(|(out, label)| *out = label);
        }
    }
}

impl Points {
    /// One row for each point. There must be at least one row and one column.
    pub fn new(points: &ArrayRef2<f64>) -> Self {
        let (count, dimension) = points.dim();
        let mut groups = vec![[0.0; WIDTH]; count.div_ceil(WIDTH) * dimension];
        for ((i, a), &x) in points.indexed_iter() {
            groups[i / WIDTH * dimension + a][i % WIDTH] = x;
        }
        Self { count, dimension, groups, rows: points.iter().copied().collect() }
    }

    fn row(&self, i: usize) -> &[f64] {
        &self.rows[i * self.dimension..][..self.dimension]
    }

    /// A centre for each row of `draws`, which are uniform on [0, 1): each draw proposes a point
    /// with odds by its squared distance from the centres so far, and the best proposal is kept.
    /// The first k centres are a start for k clusters. There are fewer if the points run out.
    pub fn spread_centres(&self, draws: ArrayView2<f64>, context: Context) -> Result<Vec<f64>> {
        let (mut centres, mut labels) = (Vec::new(), vec![0; self.count]);
        let [mut squares, mut trial, mut best] = [(); 3].map(|()| vec![f64::MAX; self.count]);
        let mut odds: Vec<f64> = (1..=self.count.div_ceil(WIDTH)).map(|g| g as f64).collect();
        for draws in draws.outer_iter() {
            let (total, mut least, mut chosen) = (odds[odds.len() - 1], f64::INFINITY, 0);
            if total == 0.0 {
                break;
            }
            for &draw in draws.iter().take(if centres.is_empty() { 1 } else { usize::MAX }) {
                context.check()?;
                let point = if centres.is_empty() {
                    (draw * self.count as f64) as usize
                } else {
                    locate(&squares, &odds, draw * total)
                };
                nearest(self, self.row(point), &mut labels, &mut trial);
                trial.iter_mut().zip(&squares).for_each(|(t, &s)| *t = if s < *t { s } else { *t });
                let left = sum(&trial);
                if left < least {
                    (least, chosen) = (left, point);
                    std::mem::swap(&mut best, &mut trial);
                }
            }
            centres.extend(self.row(chosen));
            std::mem::swap(&mut squares, &mut best);
            let mut running = 0.0;
            for (odds, group) in odds.iter_mut().zip(squares.chunks(WIDTH)) {
                running += sum(group);
                *odds = running;
            }
        }
        Ok(centres)
    }

    /// Lloyd's algorithm. A centre that loses all its points stays where it was.
    pub fn settle(&self, start: &[f64], stop: Stop, context: Context) -> Result<Clustering> {
        let (q, k) = (self.dimension, start.len() / self.dimension);
        let (mut centres, mut sums, mut sizes) = (start.to_vec(), vec![0.0; k * q], vec![0.0; k]);
        let (mut labels, mut next) = (vec![u32::MAX; self.count], vec![0; self.count]);
        let (mut squares, mut sum_of_squares) = (vec![0.0; self.count], f64::INFINITY);
        for _ in 0..stop.steps {
            context.check()?;
            nearest(self, &centres, &mut next, &mut squares);
            // Few points move in a step, so only they touch the sums.
            let mut add = |label: u32, i: usize, sign: f64| {
                sizes[label as usize] += sign;
                let sums = &mut sums[label as usize * q..][..q];
                sums.iter_mut().zip(self.row(i)).for_each(|(sum, x)| *sum += sign * x);
            };
            for (i, (&old, &new)) in labels.iter().zip(&next).enumerate() {
                if old != new {
                    if old != u32::MAX {
                        add(old, i, -1.0);
                    }
                    add(new, i, 1.0);
                }
            }
            std::mem::swap(&mut labels, &mut next);
            for at in (0..k * q).filter(|at| sizes[at / q] > 0.0) {
                centres[at] = sums[at] / sizes[at / q];
            }
            let before = std::mem::replace(&mut sum_of_squares, sum(&squares));
            if sum_of_squares >= (1.0 - stop.share) * before {
                break;
            }
        }
        let centres = Array2::from_shape_fn((k, q), |(label, a)| centres[label * q + a]);
        Ok(Clustering { centres, labels, sum_of_squares })
    }

    /// The mean over clusters of max (sᵢ + sⱼ) / |cᵢ − cⱼ|, with s the mean distance from the
    /// centre c. NaN if a cluster is empty.
    pub fn davies_bouldin(&self, clustering: &Clustering) -> f64 {
        let centres: Vec<Vec<f64>> = clustering.centres.outer_iter().map(|c| c.to_vec()).collect();
        let k = centres.len();
        let (mut sums, mut sizes) = (vec![0.0; k], vec![0.0; k]);
        for (i, &label) in clustering.labels.iter().enumerate() {
            sums[label as usize] += distance(self.row(i), &centres[label as usize]);
            sizes[label as usize] += 1.0;
        }
        if sizes.contains(&0.0) {
            return f64::NAN;
        }
        let likeness = |i: usize, j: usize| {
            (sums[i] / sizes[i] + sums[j] / sizes[j]) / distance(&centres[i], &centres[j])
        };
        let worst = |i| (0..k).filter(|&j| j != i).map(|j| likeness(i, j)).fold(0.0, f64::max);
        (0..k).map(worst).sum::<f64>() / k as f64
    }

    /// Takes every start a few steps, and the best of them to the end. None if no start has k centres.
    pub fn best_of(
        &self,
        starts: &[Vec<f64>],
        k: usize,
        [rough, fine]: [Stop; 2],
        context: Context,
    ) -> Result<Option<Clustering>> {
        let starts = starts.iter().filter_map(|start| start.get(..k * self.dimension)).collect();
        let drafts = context.map_items(starts, |start| {
            let draft = self.settle(start, rough, context)?;
            Ok((draft.sum_of_squares, draft.centres.into_iter().collect::<Vec<_>>()))
        })?;
        let drafts = drafts.into_iter().collect::<Result<Vec<_>>>()?;
        let best = drafts.iter().min_by(|a, b| a.0.total_cmp(&b.0));
        best.map(|(_, centres)| self.settle(centres, fine, context)).transpose()
    }
}

/// The point at which the running sum of `squares` passes `target`; `odds` has it for each group.
fn locate(squares: &[f64], odds: &[f64], target: f64) -> usize {
    let group = odds.partition_point(|&running| running <= target).min(odds.len() - 1);
    let (mut running, mut point) = (if group == 0 { 0.0 } else { odds[group - 1] }, group * WIDTH);
    for (i, &square) in squares.iter().enumerate().skip(group * WIDTH).take(WIDTH) {
        if square > 0.0 && running <= target {
            point = i;
        }
        running += square;
    }
    point
}

fn sum(values: &[f64]) -> f64 {
    ndarray::aview1(values).sum()
}

fn distance(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum::<f64>().sqrt()
}
