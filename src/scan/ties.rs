//! The far tail of a variant's correlation with a response that is far from normal.
//!
//! When the alleles are dealt to the samples at random, the correlation has a tail that Skovgaard's
//! double saddlepoint formula gives. Variants enter only by their skewness, so a few curves serve
//! a whole window.

/// Curves lie this far apart in the inverse hyperbolic sine of the skewness.
const SKEWNESS_STEP: f64 = 0.35;
/// Nearer the centre than this z, the normal curve stands.
const FIRST_Z: f64 = 1.0;
/// Beyond this z, a tail that is lighter than the normal one is not taken at its word.
const TRUSTED_Z: f64 = 5.0;

/// The correlations that would be as surprising if `response`, which is centred, were normal.
///
/// `dimension` is that of the space in which they were taken.
pub fn normal_equivalents(
    skewness: &[f64],
    correlations: &[f64],
    response: &[f64],
    dimension: f64,
) -> Vec<f64> {
    let n = response.len() as f64;
    let bins = bin(response);
    let levels = (n.sqrt().asinh() / SKEWNESS_STEP) as usize + 2;
    let mut curves: Vec<Curve> = (0..2 * levels)
        .map(|k| Curve::new(n, ((k / 2) as f64 * SKEWNESS_STEP).sinh(), k % 2 == 0))
        .collect();
    let equivalent = |(&skewness, &r): (&f64, &f64)| {
        let z = r.abs() * dimension.sqrt();
        if z < FIRST_Z {
            return r;
        }
        // The inverse hyperbolic sine, which the library takes three times as long over.
        let place = ((skewness.abs() + (skewness * skewness + 1.0).sqrt()).ln() / SKEWNESS_STEP)
            .min(levels as f64 - 1.001);
        let k = 2 * place as usize + usize::from((r < 0.0) != (skewness < 0.0));
        let (low, high) = (curves[k].at(z, &bins), curves[k + 2].at(z, &bins));
        let dealt = low + (high - low) * place.fract();
        // What a normal response has at that tail, when two alleles are dealt to each sample.
        let z_normal = (-2.0 * n * (-dealt * dealt / (2.0 * n)).exp_m1()).sqrt();
        (z_normal.min(z.max(TRUSTED_Z)) / dimension.sqrt()).min(r.abs().max(0.9)).copysign(r)
    };
    skewness.iter().zip(correlations).map(equivalent).collect()
}

/// A value of the response, and the number of alleles that have it.
struct Bin {
    value: f64,
    count: f64,
}

/// The sorted response at variance one, in bins that narrow to single samples at either end.
fn bin(response: &[f64]) -> Vec<Bin> {
    let mut sorted = response.to_vec();
    sorted.sort_unstable_by(f64::total_cmp);
    let (n, mut first, mut bins) = (sorted.len(), 0, Vec::new());
    while first < n {
        let size = (first.min(n - first) / 4).min(n / 16).max(1);
        let value = sorted[first..first + size].iter().sum::<f64>() / size as f64;
        bins.push(Bin { value, count: 2.0 * size as f64 });
        first += size;
    }
    let mean = sorted.iter().sum::<f64>() / n as f64;
    let squares: f64 = bins.iter().map(|bin| bin.count * (bin.value - mean).powi(2)).sum();
    let deviation = (squares / (2 * n - 1) as f64).sqrt();
    bins.iter_mut().for_each(|bin| bin.value = (bin.value - mean) / deviation);
    bins
}

/// One tail for one allele frequency, worked out only as far as it is asked for.
struct Curve {
    alleles: f64,
    frequency: f64,
    sign: f64,
    /// The standardised sum, and the normal z that has the same tail.
    points: Vec<(f64, f64)>,
    tilt: f64,
    next_tilt: f64,
    offset: f64,
    offset_slope: f64,
    is_complete: bool,
}

impl Curve {
    fn new(n: f64, skewness: f64, is_upper: bool) -> Self {
        // The frequency at which genotypes in Hardy-Weinberg equilibrium have this skewness.
        let frequency = (0.5 - (0.25 - 0.5 / (2.0 + skewness * skewness)).sqrt()).max(0.5 / n);
        Self {
            alleles: 2.0 * n,
            frequency,
            sign: if is_upper { 1.0 } else { -1.0 },
            points: vec![(0.0, 0.0)],
            tilt: 0.0,
            next_tilt: 0.4 / (2.0 * n * frequency * (1.0 - frequency)).sqrt(),
            offset: (frequency / (1.0 - frequency)).ln(),
            offset_slope: 0.0,
            is_complete: false,
        }
    }

    /// Level beyond the greatest sum that the alleles can have.
    fn at(&mut self, z: f64, bins: &[Bin]) -> f64 {
        while !self.is_complete && self.points[self.points.len() - 1].0 < z {
            self.extend(bins);
        }
        let after = self.points.partition_point(|point| point.0 < z);
        let before = self.points[after - 1];
        self.points.get(after).map_or(before.1, |next| {
            before.1 + (next.1 - before.1) * (z - before.0) / (next.0 - before.0)
        })
    }

    /// Tilts each allele's chance further towards the large values, keeping their number.
    fn extend(&mut self, bins: &[Bin]) {
        self.offset += self.offset_slope * (self.next_tilt - self.tilt);
        self.tilt = self.next_tilt;
        let (q, wanted) = (self.frequency, self.frequency * self.alleles);
        let mut sums = self.sums(bins);
        for _ in 0..50 {
            let step = (wanted - sums.count) / sums.curvature[0];
            if step.abs() < 1e-4 {
                break;
            }
            self.offset += step.clamp(-1.0, 1.0);
            sums = self.sums(bins);
        }
        let odds = |bin: &Bin| self.offset + self.tilt * self.sign * bin.value;
        let softplus = |x: f64| x.max(0.0) + (-x.abs()).exp().ln_1p();
        let partition: f64 = bins.iter().map(|bin| bin.count * softplus(odds(bin))).sum();
        let entropy = self.alleles * (q * q.ln() + (1.0 - q) * (-q).ln_1p());
        let [flat, mixed, steep] = sums.curvature;
        let total = sums.total + mixed / flat * (wanted - sums.count);
        let root = (2.0 * (self.tilt * total + self.offset * wanted - partition - entropy)).sqrt();
        let (variance, at_rest) = (steep - mixed * mixed / flat, wanted * (1.0 - q));
        let ratio = self.tilt * (variance * flat / at_rest).sqrt() / root;
        let point = (total / at_rest.sqrt(), root + ratio.ln() / root);
        let last = self.points[self.points.len() - 1];
        // The formula turns back where the alleles have all but run out of larger values. A first
        // point may lie under zero, as half of a skewed sum lies under its mean.
        let rises = point.0 > last.0 + 1e-6 && (point.1 > last.1 || self.points.len() == 1);
        if rises {
            self.points.push((point.0, point.1.max(0.0)));
            self.offset_slope = -mixed / flat;
            let step = (0.08 * root).max(0.4) * root / (self.tilt * variance);
            self.next_tilt = self.tilt + step.min(0.6 * self.tilt);
        }
        self.is_complete = !rises || self.points.len() > 200;
    }

    fn sums(&self, bins: &[Bin]) -> Sums {
        let mut sums = Sums { count: 0.0, total: 0.0, curvature: [0.0; 3] };
        for bin in bins {
            let value = self.sign * bin.value;
            let chance = 1.0 / (1.0 + (-self.offset - self.tilt * value).exp());
            let variance = bin.count * chance * (1.0 - chance);
            sums.count += bin.count * chance;
            sums.total += bin.count * chance * value;
            sums.curvature[0] += variance;
            sums.curvature[1] += variance * value;
            sums.curvature[2] += variance * value * value;
        }
        sums
    }
}

/// The first and second derivatives of the cumulant function, in the offset and the tilt.
struct Sums {
    count: f64,
    total: f64,
    curvature: [f64; 3],
}
