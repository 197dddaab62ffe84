//! All that reads X: its centred view, and products with it.

mod columns;
mod products;
mod residuals;
pub mod source;
mod subsample;
pub mod tasks;
mod view;

pub use columns::Columns;
pub use products::centred_product;
pub use source::Data;
pub use view::Design;
