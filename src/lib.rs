//! The numerical core of `factorindex`: loops only, with no defaults and no file I/O.

pub mod density;
pub mod design;
pub mod factors;
pub mod inference;
pub mod numeric;
pub mod scan;
pub mod single_effects;
pub mod solver;
pub mod stats;

#[cfg(feature = "python")]
mod python;
