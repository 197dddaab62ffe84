//! The numerical core of `factorindex`: loops only, with no defaults and no file I/O.

pub mod clusters;
pub mod density;
pub mod error;
pub mod estimate;
pub mod factors;
pub mod inference;
pub mod linalg;
pub mod parallel;
pub mod scan;
pub mod simd;
pub mod solver;

#[cfg(feature = "python")]
mod python;
