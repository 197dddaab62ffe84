//! What every loop stands on: errors, threads, SIMD and linear algebra.

pub mod eigen;
pub mod error;
pub mod linalg;
pub mod parallel;
pub mod simd;
pub mod thin;
mod tridiagonal;
pub mod vectors;
