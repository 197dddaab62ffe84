//! The numerical core of `factorindex`: loops only, with no defaults and no file I/O.

pub mod error;
pub mod factors;
pub mod linalg;
pub mod parallel;
pub mod simd;

#[cfg(feature = "python")]
mod python;
