//! The posterior of one effect, whose size has a mixture of normal priors.

use ndarray::{Array1, ArrayRef1};

use crate::numeric::simd::{LANES, Pack, Simd};
use crate::vectorized;

/// The prior on an effect's size, at one level of noise.
pub struct Prior {
    /// The variance of a unit variable's product with the errors.
    noise: f64,
    /// For each size: how far it shrinks an estimate, and its weight times its Bayes factor at 0.
    sizes: Vec<(f64, f64)>,
    greatest: f64,
    /// The chance that the effect exists.
    chance: f64,
}

pub struct Posterior {
    /// The log Bayes factor of the effect against none, and the chance that it exists.
    pub evidence: f64,
    pub chance: f64,
    /// Where it lies, if it exists.
    pub probabilities: Array1<f64>,
    /// The mean of each coefficient, and of the sum of their squares.
    pub means: Array1<f64>,
    pub square: f64,
    /// The Kullback-Leibler divergence from the prior.
    pub divergence: f64,
}

impl Prior {
    pub fn new(sizes: &[(f64, f64)], noise: f64) -> Self {
        let chance: f64 = sizes.iter().map(|size| size.1).sum();
        let describe = |&(share, weight): &(f64, f64)| {
            (share / (share + noise), weight / chance * (noise / (share + noise)).sqrt())
        };
        let sizes: Vec<_> = sizes.iter().map(describe).collect();
        let greatest = sizes.iter().fold(0.0, |most: f64, size| most.max(size.0));
        Self { noise, sizes, greatest, chance: chance.min(1.0) }
    }

    /// `products` are those of the variables with what the other effects leave. `outside` is the
    /// sum of prior times Bayes factor over variables that are not listed.
    pub fn update(&self, products: &ArrayRef1<f64>, prior: &[f64], outside: f64) -> Posterior {
        let count = products.len();
        let pairs = products.iter().zip(prior);
        let top = pairs.fold(0.0, |top: f64, (x, &p)| if p > 0.0 { top.max(x * x) } else { top });
        let offset = self.greatest * top / (2.0 * self.noise);
        let (mut odds, mut means) = (padded(prior.iter(), count), padded(products.iter(), count));
        let (mass, square) = weigh(self, top, &mut odds, &mut means);
        let mass = mass + outside * (-offset).exp();
        let evidence = mass.ln() + offset;
        let with = self.chance.ln() + evidence;
        let without = (1.0 - self.chance).ln();
        let marginal = with.max(without) + (-(with - without).abs()).exp().ln_1p();
        let chance = (with - marginal).exp();

        let scaled = |mut values: Vec<f64>, by: f64| {
            values.truncate(count);
            Array1::from(values) * by
        };
        let (means, square) = (scaled(means, chance / mass), square * chance / mass);
        let divergence = (2.0 * means.dot(products) - square) / (2.0 * self.noise) - marginal;
        let probabilities = scaled(odds, mass.recip());
        Posterior { evidence, chance, probabilities, means, square, divergence }
    }

    /// Each variable's own, which no prior on the place enters.
    pub fn log_bayes_factors(&self, products: &ArrayRef1<f64>) -> Array1<f64> {
        let mut mixtures = padded(products.iter(), products.len());
        mix_each(self, &mut mixtures);
        let exponent = |x: f64| self.greatest * x * x / (2.0 * self.noise);
        products.iter().zip(mixtures).map(|(&x, mixture)| mixture.ln() + exponent(x)).collect()
    }

    /// Σ weight × Bayes factor × shrinkageᵏ for k = 0, 1, 2, over exp(`greatest` × z²/2).
    #[inline(always)]
    fn mix<S: Simd>(&self, simd: S, squares: Pack<S>) -> [Pack<S>; 3] {
        let mut sums = [Pack::splat(simd, 0.0); 3];
        for &(shrinkage, weight) in &self.sizes {
            let rate = Pack::splat(simd, (shrinkage - self.greatest) / (2.0 * self.noise));
            let factor = (rate * squares).exp();
            sums[0] = factor.mul_add(Pack::splat(simd, weight), sums[0]);
            sums[1] = factor.mul_add(Pack::splat(simd, weight * shrinkage), sums[1]);
            sums[2] = factor.mul_add(Pack::splat(simd, weight * shrinkage * shrinkage), sums[2]);
        }
        sums
    }
}

impl Posterior {
    /// The prior's mean of the Bayes factors of the variables that are `counted`.
    pub fn mean_bayes_factor(&self, prior: &[f64], counted: impl Fn(usize) -> bool) -> f64 {
        let (mut before, mut after) = (f64::MIN_POSITIVE, f64::MIN_POSITIVE);
        for j in (0..prior.len()).filter(|&j| counted(j)) {
            before += prior[j];
            after += self.probabilities[j];
        }
        (self.evidence + after.ln() - before.ln()).exp()
    }
}

fn padded<'a>(values: impl Iterator<Item = &'a f64>, count: usize) -> Vec<f64> {
    let mut out = Vec::with_capacity(count.next_multiple_of(LANES));
    values.for_each(|&x| out.push(x));
    out.resize(count.next_multiple_of(LANES), 0.0);
    out
}

vectorized! {
    /// Turns priors into odds, and products into odds times posterior means. Returns the sums of
    /// the odds, and of the odds times the second moments. `top` is the greatest square.
    fn weigh[simd](prior: &Prior, top: f64, odds: &mut [f64], means: &mut [f64]) -> (f64, f64) {
        let (zero, noise) = (Pack::splat(simd, 0.0), Pack::splat(simd, prior.noise));
        let rate = Pack::splat(simd, -prior.greatest / (2.0 * prior.noise));
        let (mut mass, mut square, top) = (zero, zero, Pack::splat(simd, top));
        for (odds, means) in odds.chunks_exact_mut(LANES).zip(means.chunks_exact_mut(LANES)) {
            let products = Pack::load(simd, means);
            let squares = products * products;
            let [plain, shrunk, twice] = prior.mix(simd, squares);
            let weight = Pack::load(simd, odds) * (rate * (top - squares).max(zero)).exp();
            (weight * plain).store(odds);
            (weight * shrunk * products).store(means);
            mass = weight.mul_add(plain, mass);
            square = weight.mul_add(twice.mul_add(squares, shrunk * noise), square);
        }
        (mass.sum(), square.sum())
    }
}

vectorized! {
    fn mix_each[simd](prior: &Prior, values: &mut [f64]) {
        for values in values.chunks_exact_mut(LANES) {
            let products = Pack::load(simd, values);
            prior.mix(simd, products * products)[0].store(values);
        }
    }
}
