//! A few eigenpairs at a fraction of the cost of all, which is all that faer offers: Householder's
//! reduction, bisection for the values, and inverse iteration for the vectors.

use ndarray::{Array2, ArrayRef2};

use super::simd::{LANES, Pack, Simd};
use super::vectors::{add_scaled, dot, noise, padded_width};
use crate::vectorized;

/// Rows that the reduction updates together; it divides `LANES`.
const ROWS: usize = 4;
/// Eigenvalues that are bisected together.
const BATCH: usize = 2 * LANES;
/// Entries this small count as zero, which keeps their squares clear of underflow.
const NEGLIGIBLE: f64 = 1e-100;

/// Q'AQ, for a matrix A whose entries are at most one in size.
pub struct Tridiagonal {
    diagonal: Vec<f64>,
    /// Entry k lies between rows k and k + 1.
    beside: Vec<f64>,
    /// Q is the product of I − uu' over these rows.
    reflectors: Array2<f64>,
}

impl Tridiagonal {
    /// From the lower triangle of `a`, times `scale`.
    pub fn new(a: &ArrayRef2<f64>, scale: f64) -> Self {
        let n = a.nrows();
        reduce(a, scale, n, padded_width(n))
    }

    /// A bound on the size of every eigenvalue.
    fn norm(&self) -> f64 {
        let before = std::iter::once(&0.0).chain(&self.beside);
        let rows = self.diagonal.iter().zip(&self.beside).zip(before);
        rows.fold(NEGLIGIBLE, |norm, ((a, b), c)| norm.max(a.abs() + b.abs() + c.abs()))
    }

    pub fn leading_values(&self, count: usize) -> Vec<f64> {
        let batch = |first| bisect(self, self.norm(), first);
        (0..count).step_by(BATCH).flat_map(batch).take(count).collect()
    }

    /// The eigenvectors of A, as rows. `None` in the rare tight cluster where they are not accurate.
    pub fn vectors(&self, values: &[f64]) -> Option<Array2<f64>> {
        let (n, rounding) = (self.diagonal.len(), f64::EPSILON * self.norm());
        let mut vectors = Array2::from_shape_fn((values.len(), n), |(k, i)| noise(k * n + i));
        let all = vectors.as_slice_mut().expect("row-major order");
        for (k, &value) in values.iter().enumerate() {
            let (earlier, rest) = all.split_at_mut(k * n);
            let (x, system) = (&mut rest[..n], Shifted::new(self, value, rounding));
            let mut round = || {
                system.solve(x);
                // A second pass is needed only if the first took most of the vector.
                for _ in 0..2 {
                    let before = dot(x, x);
                    earlier.chunks_exact(n).for_each(|other| add_scaled(x, -dot(x, other), other));
                    if dot(x, x) > 0.5 * before {
                        break;
                    }
                }
                let inverse = dot(x, x).sqrt().recip();
                x.iter_mut().for_each(|x| *x *= inverse);
                self.residual(value, x) <= 8.0 * rounding
            };
            round();
            (0..4).find(|_| round())?;
        }
        reflect(&self.reflectors, n, all);
        Some(vectors)
    }

    fn residual(&self, value: f64, x: &[f64]) -> f64 {
        let entry = |i: usize| {
            let before = if i > 0 { self.beside[i - 1] * x[i - 1] } else { 0.0 };
            let after = x.get(i + 1).map_or(0.0, |x| self.beside[i] * x);
            before + (self.diagonal[i] - value) * x[i] + after
        };
        (0..x.len()).map(|i| entry(i).powi(2)).sum::<f64>().sqrt()
    }
}

/// Gaussian elimination of T − λI, with row exchanges.
struct Shifted(Vec<Pivot>);

struct Pivot {
    exchanged: bool,
    multiple: f64,
    inverse: f64,
    /// The two entries after the pivot, over it.
    after: [f64; 2],
}

impl Shifted {
    fn new(t: &Tridiagonal, shift: f64, least: f64) -> Self {
        let mut row = [t.diagonal[0] - shift, t.beside[0], 0.0];
        let eliminate = |i: usize| {
            let next = t.diagonal.get(i + 1).map(|d| [t.beside[i], d - shift, t.beside[i + 1]]);
            let next = next.unwrap_or_default();
            let exchanged = next[0].abs() > row[0].abs();
            let (upper, lower) = if exchanged { (next, row) } else { (row, next) };
            let inverse = upper[0].abs().max(least).copysign(upper[0]).recip();
            let multiple = lower[0] * inverse;
            row = [lower[1] - multiple * upper[1], lower[2] - multiple * upper[2], 0.0];
            Pivot { exchanged, multiple, inverse, after: [upper[1] * inverse, upper[2] * inverse] }
        };
        Self((0..t.diagonal.len()).map(eliminate).collect())
    }

    fn solve(&self, x: &mut [f64]) {
        let mut carried = x[0];
        for (i, pivot) in self.0.iter().enumerate() {
            let next = x.get(i + 1).copied().unwrap_or(0.0);
            let (upper, lower) = if pivot.exchanged { (next, carried) } else { (carried, next) };
            (x[i], carried) = (upper * pivot.inverse, lower - pivot.multiple * upper);
        }
        let mut later = [0.0; 2];
        for (x, pivot) in x.iter_mut().zip(&self.0).rev() {
            *x = (*x - pivot.after[1] * later[1]) - pivot.after[0] * later[0];
            later = [*x, later[0]];
        }
    }
}

vectorized! {
    /// The eigenvalues from the `first` largest on, by counting the negative pivots of T − λI.
    fn bisect[_simd](t: &Tridiagonal, norm: f64, first: usize) -> [f64; BATCH] {
        let (mut middles, mut step) = ([0.0; BATCH], norm);
        for _ in 0..=f64::MANTISSA_DIGITS {
            let (mut pivots, mut below, mut square) = ([1.0; BATCH], [0; BATCH], 0.0);
            for (diagonal, beside) in t.diagonal.iter().zip(&t.beside) {
                for k in 0..BATCH {
                    pivots[k] = (diagonal - middles[k]) - square / pivots[k];
                    below[k] += pivots[k].to_bits() >> 63;
                }
                square = (beside * beside).max(NEGLIGIBLE * NEGLIGIBLE);
            }
            step /= 2.0;
            for k in 0..BATCH {
                let above = t.diagonal.len() - below[k] as usize;
                middles[k] += if above > first + k { step } else { -step };
            }
        }
        middles
    }
}

vectorized! {
    /// Row i is held from the pack that has its diagonal on. One pass over the rows both applies a
    /// reflector and multiplies by the next.
    fn reduce[simd](a: &ArrayRef2<f64>, scale: f64, n: usize, width: usize) -> Tridiagonal {
        let (packs, zero) = (width / LANES, Pack::splat(simd, 0.0));
        let mut rows = vec![zero; width * packs];
        for j in 0..packs {
            for i in 0..n.min((j + 1) * LANES) {
                for (lane, column) in (j * LANES..n.min((j + 1) * LANES)).enumerate() {
                    rows[i * packs + j].lanes[lane] = scale * a[[i.max(column), i.min(column)]];
                }
            }
        }
        let (mut diagonal, mut beside) = (vec![0.0; n], vec![0.0; n]);
        let mut reflectors = Array2::zeros((n, n));
        // The rows still lack the update uw' + wu'.
        let [mut u, mut w, mut next, mut image] = [(); 4].map(|()| vec![zero; packs]);
        for k in 0..n {
            let (first, lane) = (k / LANES, k % LANES);
            let (own_u, own_w) = (spread(simd, &u, k), spread(simd, &w, k));
            for j in first..packs {
                next[j] = own_u.mul_add(w[j], own_w.mul_add(u[j], rows[k * packs + j]));
            }
            diagonal[k] = next[first].lanes[lane];
            next[first].lanes[..=lane].fill(0.0);
            if k + 1 == n {
                break;
            }
            let length = inner(simd, &next[first..], &next[first..]).sqrt();
            let head = &mut next[(k + 1) / LANES].lanes[(k + 1) % LANES];
            beside[k] = -length.copysign(*head);
            *head -= beside[k];
            let unit = if length > NEGLIGIBLE { (length * head.abs()).sqrt().recip() } else { 0.0 };
            for j in first..packs {
                (next[j], image[j]) = (next[j] * Pack::splat(simd, unit), zero);
            }
            for i in ((k + 1) / ROWS * ROWS..n).step_by(ROWS) {
                let rows = &mut rows[i * packs..][..ROWS * packs];
                update_and_multiply(simd, rows, i, [&u, &w, &next], &mut image);
            }
            image[first].lanes[..=lane].fill(0.0);
            let half = Pack::splat(simd, 0.5 * inner(simd, &next[first..], &image[first..]));
            for j in first..packs {
                (u[j], w[j]) = (next[j], next[j] * half - image[j]);
            }
            let mut reflector = reflectors.row_mut(k);
            let reflector = reflector.as_slice_mut().expect("row-major order");
            let (whole, rest) = reflector.as_chunks_mut::<LANES>();
            for j in first..whole.len() {
                whole[j] = u[j].lanes;
            }
            rest.copy_from_slice(&u[packs - 1].lanes[..n % LANES]);
        }
        Tridiagonal { diagonal, beside, reflectors }
    }
}

/// Entry `i` of a vector, in every lane.
#[inline(always)]
fn spread<S: Simd>(simd: S, vector: &[Pack<S>], i: usize) -> Pack<S> {
    Pack::splat(simd, vector[i / LANES].lanes[i % LANES])
}

#[inline(always)]
fn inner<S: Simd>(simd: S, a: &[Pack<S>], b: &[Pack<S>]) -> f64 {
    let mut sum = Pack::splat(simd, 0.0);
    for (a, b) in a.iter().zip(b) {
        sum = a.mul_add(*b, sum);
    }
    sum.sum()
}

/// Adds uw' + wu' to the rows from `i`, and their part in the product with `next` to `image`.
#[inline(always)]
#[expect(clippy::needless_range_loop, reason = "counted loops are what the compiler unrolls")]
fn update_and_multiply<S: Simd>(
    simd: S,
    rows: &mut [Pack<S>],
    i: usize,
    [u, w, next]: [&[Pack<S>]; 3],
    image: &mut [Pack<S>],
) {
    let (packs, first) = (image.len(), i / LANES);
    let (u, w, next) = (&u[..packs], &w[..packs], &next[..packs]);
    let mut own = [[0.0; ROWS]; 3];
    for (own, vector) in own.iter_mut().zip([u, w, next]) {
        own.copy_from_slice(&vector[first].lanes[i % LANES..][..ROWS]);
    }
    let mut sums = [Pack::splat(simd, 0.0); ROWS];
    for j in first..packs {
        let mut mirrored = image[j];
        for r in 0..ROWS {
            let entries = &mut rows[r * packs + j];
            let partly = Pack::splat(simd, own[1][r]).mul_add(u[j], *entries);
            *entries = Pack::splat(simd, own[0][r]).mul_add(w[j], partly);
            sums[r] = entries.mul_add(next[j], sums[r]);
            mirrored = entries.mul_add(Pack::splat(simd, own[2][r]), mirrored);
        }
        // The block on the diagonal is held whole, so it has no mirror image.
        if j > first {
            image[j] = mirrored;
        }
    }
    for r in 0..ROWS {
        image[first].lanes[i % LANES + r] += sums[r].sum();
    }
}

/// Multiplies each of the `vectors` by Q.
fn reflect(reflectors: &Array2<f64>, n: usize, vectors: &mut [f64]) {
    let reflectors = reflectors.as_slice().expect("row-major order");
    for (k, reflector) in reflectors.chunks_exact(n).enumerate().rev() {
        // Starting at a whole pack keeps each load in step with the last store.
        let first = k / LANES * LANES;
        for x in vectors.chunks_exact_mut(n) {
            let (x, reflector) = (&mut x[first..], &reflector[first..]);
            add_scaled(x, -dot(x, reflector), reflector);
        }
    }
}
