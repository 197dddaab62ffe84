//! What every loop stands on: errors, threads, SIMD and linear algebra.

pub mod error;
pub mod linalg;
pub mod parallel;
pub mod simd;
pub mod thin;
pub mod vectors;
