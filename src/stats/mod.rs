//! Statistics that know nothing of factors or genes.

pub mod adjustment;
pub mod groups;
pub mod k_means;
pub mod rounding;
