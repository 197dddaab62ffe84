//! The leading factors of a design, and the rules for their number.

mod basis;
mod count;
mod gram;
mod krylov;
mod panels;
mod top;

pub use count::Count;
pub use gram::Gram;
pub use top::{choose_factors, fix_signs, refine_factors, top_factors};

#[cfg(test)]
mod tests;
