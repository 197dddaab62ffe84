//! The loops of a cis-eQTL scan.
//!
//! Each variant and each gene is worked out alone, so a result does not depend on its neighbours
//! in the call, nor on the number of threads.

pub mod adjust;
pub mod dosages;
pub mod gene;
mod nested;
mod permutation;
pub mod region;
mod spread;
mod tails;
pub mod weights;
mod window;
