//! The numerical core of `factorindex`: loops only, with no defaults.

// Only the binding uses the core, so a build without it, for the tests, cannot tell what is dead.
#![cfg_attr(not(feature = "python"), allow(dead_code, unused_imports))]

mod density;
mod design;
mod factors;
mod genotypes;
mod inference;
mod numeric;
mod prediction;
mod scan;
mod single_effects;
mod solver;
mod stats;

#[cfg(feature = "python")]
mod python;
