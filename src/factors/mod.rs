//! Everything that touches X: its centred view, products with it, and its leading factors.

mod columns;
mod count;
mod design;
mod gram;
mod kernel;
mod krylov;
mod products;
mod source;
mod top;
mod vectors;

pub use columns::Columns;
pub use count::Count;
pub use design::Design;
pub use products::centred_product;
pub use source::Data;
pub use top::{Factors, choose_factors, fix_signs, refine_factors, signs, top_factors};

#[cfg(test)]
mod tests;
