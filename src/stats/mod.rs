//! Statistics that know nothing of factors or genes.

pub mod clusters;
