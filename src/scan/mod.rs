//! The loops of a cis-eQTL scan.
//!
//! Each variant and each gene is worked out alone, so a result does not depend on its neighbours
//! in the call, nor on the number of threads.

pub mod dosages;
pub mod draws;
pub mod evidence;
pub mod families;
pub mod products;
pub mod ranks;
pub mod ties;
