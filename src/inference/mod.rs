//! How sure an estimate is: association, standard errors and resampling.

pub mod association;
pub mod effects;
pub mod estimate;
pub mod resample;
pub mod signs;
