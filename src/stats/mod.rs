//! Statistics that know nothing of factors or genes.

pub mod adjustment;
pub mod clusters;
pub mod rounding;
