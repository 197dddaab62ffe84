//! The two ways in which the solver reads its variables.

use ndarray::{Array2, ArrayRef2};

use crate::design::Design;
use crate::numeric::error::Result;
use crate::numeric::parallel::Context;
use crate::scan::products::{Rows, products};

pub trait Source: Sync {
    /// The numbers of samples and of variables.
    fn dim(&self) -> (usize, usize);
    /// The chosen variables, one in each row.
    fn gather(&self, chosen: &[usize]) -> Array2<f64>;
    /// For each row of `vectors`, a row of its products with all the variables.
    fn products(&self, vectors: &ArrayRef2<f64>, context: Context) -> Result<Array2<f64>>;
}

impl Source for Design<'_> {
    fn dim(&self) -> (usize, usize) {
        self.dim()
    }

    fn gather(&self, chosen: &[usize]) -> Array2<f64> {
        self.gather(chosen)
    }

    fn products(&self, vectors: &ArrayRef2<f64>, context: Context) -> Result<Array2<f64>> {
        let products = self.transposed_times(&vectors.t().as_standard_layout(), context)?;
        Ok(products.t().as_standard_layout().into_owned())
    }
}

impl Source for Rows<'_> {
    fn dim(&self) -> (usize, usize) {
        let (variables, samples) = self.dim();
        (samples, variables)
    }

    fn gather(&self, chosen: &[usize]) -> Array2<f64> {
        let mut out = Array2::zeros((chosen.len(), self.dim().1));
        for (mut row, &j) in out.rows_mut().into_iter().zip(chosen) {
            match self {
                Self::Single(all) => row.zip_mut_with(&all.row(j), |out, &x| *out = f64::from(x)),
                Self::Double(all) => row.assign(&all.row(j)),
            }
        }
        out
    }

    fn products(&self, vectors: &ArrayRef2<f64>, context: Context) -> Result<Array2<f64>> {
        products(context, *self, vectors, false)
    }
}
