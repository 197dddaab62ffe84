//! Eight doubles at a time, on the widest instructions that the processor has.
//!
//! Wrap a hot loop in [`vectorized!`], inside each parallel task, and mark all that it calls
//! `#[inline(always)]`: code that is not inlined is compiled for the oldest processor.

use std::ops::{Add, Mul, Sub};

pub use pulp::Simd;

pub const LANES: usize = 8;
/// Adding this rounds to a whole number, which it leaves in the low bits.
const ROUND: f64 = 6_755_399_441_055_744.0;

/// A closure that moves this is `FnOnce`. Any other is called through a shim, which need not inline.
pub struct Once;

/// Defines `fn name(args)`, whose body sees the instruction set chosen at run time as `simd`.
#[macro_export]
macro_rules! vectorized {
    ($(#[$meta:meta])* $vis:vis fn $name:ident[$simd:ident]($($arg:ident: $type:ty),* $(,)?)
        $(-> $output:ty)? $body:block) => {
        $(#[$meta])*
        $vis fn $name($($arg: $type),*) $(-> $output)? {
            #[inline(always)]
            fn body<S: pulp::Simd>($simd: S, $($arg: $type),*) $(-> $output)? $body
            macro_rules! on {
                ($set:expr) => {
                    {
                        let once = $crate::numeric::simd::Once;
                        pulp::Simd::vectorize($set, #[inline(always)] || {
                            let _moved = once;
                            body($set, $($arg),*)
                        })
                    }
                };
            }
            match $crate::numeric::simd::arch() {
                #[cfg(target_arch = "x86_64")]
                pulp::Arch::V4(set) => on!(set),
                #[cfg(target_arch = "x86_64")]
                pulp::Arch::V3(set) => on!(set),
                #[cfg(target_arch = "aarch64")]
                pulp::Arch::Neon(set) => on!(set),
                _ => body(pulp::Scalar::new(), $($arg),*),
            }
        }
    };
}

/// The instruction set to use.
#[inline(always)]
pub fn arch() -> pulp::Arch {
    #[cfg(test)]
    if let Some(arch) = FORCED.get() {
        return arch;
    }
    pulp::Arch::new()
}

#[cfg(test)]
thread_local!(static FORCED: std::cell::Cell<Option<pulp::Arch>> = const { std::cell::Cell::new(None) });

/// Runs `check` on this thread once with each instruction set that the processor has.
#[cfg(test)]
pub fn on_every_instruction_set(check: impl Fn()) {
    let sets = [
        Some(pulp::Arch::Scalar),
        #[cfg(target_arch = "x86_64")]
        pulp::x86::V3::try_new().map(pulp::Arch::V3),
        #[cfg(target_arch = "x86_64")]
        pulp::x86::V4::try_new().map(pulp::Arch::V4),
        #[cfg(target_arch = "aarch64")]
        pulp::aarch64::Neon::try_new().map(pulp::Arch::Neon),
    ];
    for set in sets.into_iter().flatten() {
        FORCED.set(Some(set));
        check();
    }
    FORCED.set(None);
}

/// The name of the instruction set in use.
pub fn instruction_set() -> &'static str {
    match pulp::Arch::new() {
        #[cfg(target_arch = "x86_64")]
        pulp::Arch::V4(_) => "AVX-512",
        #[cfg(target_arch = "x86_64")]
        pulp::Arch::V3(_) => "AVX2",
        #[cfg(target_arch = "aarch64")]
        pulp::Arch::Neon(_) => "NEON",
        _ => "portable",
    }
}

/// Eight doubles, held in as many native registers as that takes.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub struct Pack<S> {
    pub lanes: [f64; LANES],
    simd: S,
}

macro_rules! lanewise {
    ($method:ident, $first:expr $(, $other:expr)*) => {{
        let mut out = $first;
        let (registers, _) = S::as_mut_simd_f64s(&mut out.lanes);
        for (k, register) in registers.iter_mut().enumerate() {
            *register = $first.simd.$method(*register $(, S::as_simd_f64s(&$other.lanes).0[k])*);
        }
        out
    }};
}

impl<S: Simd> Pack<S> {
    #[inline(always)]
    pub fn new(simd: S, lanes: [f64; LANES]) -> Self {
        Self { lanes, simd }
    }

    #[inline(always)]
    pub fn splat(simd: S, value: f64) -> Self {
        let mut lanes = [0.0; LANES];
        S::as_mut_simd_f64s(&mut lanes).0.fill(simd.splat_f64s(value));
        Self { lanes, simd }
    }

    /// Ones in the last `count` lanes, and zeros before them.
    #[inline(always)]
    pub fn last_lanes(simd: S, count: usize) -> Self {
        const STEP: [[f64; LANES]; 2] = [[0.0; LANES], [1.0; LANES]];
        Self::load(simd, &STEP.as_flattened()[count..])
    }

    /// The first eight values of `source`.
    #[inline(always)]
    pub fn load(simd: S, source: &[f64]) -> Self {
        let mut lanes = [0.0; LANES];
        lanes.copy_from_slice(&source[..LANES]);
        Self { lanes, simd }
    }

    #[inline(always)]
    pub fn store(self, target: &mut [f64]) {
        target[..LANES].copy_from_slice(&self.lanes);
    }

    /// `self * factor + addend`, fused where the processor can.
    #[inline(always)]
    pub fn mul_add(self, factor: Self, addend: Self) -> Self {
        lanewise!(mul_add_e_f64s, self, factor, addend)
    }

    #[inline(always)]
    pub fn max(self, other: Self) -> Self {
        lanewise!(max_f64s, self, other)
    }

    #[inline(always)]
    pub fn sum(self) -> f64 {
        let (registers, _) = S::as_simd_f64s(&self.lanes);
        let mut total = registers[0];
        for &register in &registers[1..] {
            total = self.simd.add_f64s(total, register);
        }
        self.simd.reduce_sum_f64s(total)
    }

    /// eˣ to a relative error of 10⁻¹³, for x below 700.
    ///
    /// It never falls under e⁻³⁰⁰, which keeps slow subnormal numbers out of later products.
    #[inline(always)]
    pub fn exp(self) -> Self {
        const TAYLOR: [f64; 12] = {
            let (mut terms, mut k) = ([1.0; 12], 1);
            while k < 12 {
                terms[k] = terms[k - 1] / k as f64;
                k += 1;
            }
            terms
        };
        let simd = self.simd;
        let x = self.max(Self::splat(simd, -300.0));
        let round = Self::splat(simd, ROUND);
        let power = x.mul_add(Self::splat(simd, std::f64::consts::LOG2_E), round);
        let rest = (power - round).mul_add(Self::splat(simd, -std::f64::consts::LN_2), x);
        // The even and odd terms are two short chains, where Horner's rule is one long one.
        let square = rest * rest;
        let (mut even, mut odd) = (Self::splat(simd, TAYLOR[10]), Self::splat(simd, TAYLOR[11]));
        for k in (0..5).rev() {
            even = even.mul_add(square, Self::splat(simd, TAYLOR[2 * k]));
            odd = odd.mul_add(square, Self::splat(simd, TAYLOR[2 * k + 1]));
        }
        odd.mul_add(rest, even).times_power(power)
    }

    /// The Gaussian kernel of a squared distance, to a relative error of 10⁻⁷, and at least 2⁻⁴⁰⁰.
    #[inline(always)]
    pub fn gaussian(self) -> Self {
        /// The polynomial that meets 2ˣ at the Chebyshev nodes between −½ and ½.
        const TERMS: [f64; 6] = [
            1.00000007545,
            0.69314718803,
            0.24022107485,
            0.05550357114,
            0.00967603192,
            0.00133908634,
        ];
        let (simd, round) = (self.simd, Self::splat(self.simd, ROUND));
        let x = self * Self::splat(simd, -0.5 * std::f64::consts::LOG2_E);
        let x = x.max(Self::splat(simd, -400.0));
        let power = x + round;
        let rest = x - (power - round);
        let mut lines = [rest; 3];
        for (k, line) in lines.iter_mut().enumerate() {
            *line =
                rest.mul_add(Self::splat(simd, TERMS[2 * k + 1]), Self::splat(simd, TERMS[2 * k]));
        }
        let square = rest * rest;
        lines[2].mul_add(square, lines[1]).mul_add(square, lines[0]).times_power(power)
    }

    /// Times 2ᵏ, where `rounded` is k + `ROUND`.
    #[inline(always)]
    fn times_power(mut self, rounded: Self) -> Self {
        for (lane, power) in self.lanes.iter_mut().zip(rounded.lanes) {
            *lane = f64::from_bits(lane.to_bits().wrapping_add(power.to_bits() << 52));
        }
        self
    }
}

vectorized! {
    /// eˣ of each value, held between e⁻³⁰⁰ and e³⁰⁰.
    pub fn exp_each[simd](values: Vec<f64>) -> Vec<f64> {
        let (length, mut values) = (values.len(), values);
        values.resize(length.next_multiple_of(LANES), 0.0);
        values.iter_mut().for_each(|x| *x = x.min(300.0));
        for lanes in values.chunks_exact_mut(LANES) {
            Pack::load(simd, lanes).exp().store(lanes);
        }
        values.truncate(length);
        values
    }
}

macro_rules! operator {
    ($name:ident, $function:ident, $method:ident) => {
        impl<S: Simd> $name for Pack<S> {
            type Output = Self;

            #[inline(always)]
            fn $function(self, other: Self) -> Self {
                lanewise!($method, self, other)
            }
        }
    };
}

operator!(Add, add, add_f64s);
operator!(Sub, sub, sub_f64s);
operator!(Mul, mul, mul_f64s);

#[cfg(test)]
mod tests {
    use super::*;

    fn check<S: Simd>(simd: S) {
        for step in 0..4000 {
            let x = std::array::from_fn(|k| -290.0 + 0.08 * step as f64 + 0.011 * k as f64);
            let powers = Pack::new(simd, x).exp();
            for (power, x) in powers.lanes.iter().zip(x) {
                assert!((power / x.exp() - 1.0).abs() < 1e-13, "exp({x})");
            }
            let squares = Pack::new(simd, x.map(f64::abs));
            for (kernel, square) in squares.gaussian().lanes.iter().zip(squares.lanes) {
                assert!((kernel / (-0.5 * square).exp() - 1.0).abs() < 1.1e-7, "at {square}");
            }
            assert!((powers.sum() / powers.lanes.iter().sum::<f64>() - 1.0).abs() < 1e-15);
        }
    }

    #[test]
    fn every_instruction_set_matches_scalar_arithmetic() {
        vectorized! { fn chosen[simd]() { check(simd) } }
        on_every_instruction_set(chosen);
    }
}
