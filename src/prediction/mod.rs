//! The parts of a prediction. Each is also fitted without each fold, to predict that fold.

pub mod dense;
pub mod folds;
pub mod remainder;
pub mod rows;
pub mod surface;
