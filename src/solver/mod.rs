//! Estimators of the directions β, given the factors.
//!
//! Samples are columns here: the factors are q × n and the indices d × n.

pub mod adjusted;
pub mod bandwidths;
pub mod chart;
pub mod joint;
pub mod model;
pub mod moments;
pub mod newton;
pub mod paper;
pub mod prior;
pub mod ranks;
pub mod sandwich;
pub mod sfadr;
pub mod slopes;
pub mod starts;

use ndarray::{ArrayView1, ArrayView2};

use crate::stats::groups::Groups;
use prior::Prior;

#[derive(Clone, Copy)]
pub struct Sample<'a> {
    /// Whitened, q × n.
    pub factors: ArrayView2<'a, f64>,
    /// On the scale that the estimator works in.
    pub response: ArrayView1<'a, f64>,
    /// Those that leave-one-out sums leave out together.
    pub groups: Option<&'a Groups>,
    pub prior: Prior<'a>,
}
