//! Gaussian kernel sums and their derivatives, and the densities built from them.
//!
//! Points are columns, already divided by their bandwidths, so K(z) = exp(−‖z‖²/2).

pub mod conditional;
pub mod evaluation;
mod exact;
mod grid;
mod kernel;
mod pairs;
pub mod regression;
mod term;
mod within;

pub use kernel::{Derivatives, Kernel, Path};
