//! The two ways in which the solver reads its variables.

use ndarray::{Array2, ArrayRef2, ArrayView2, Axis, s};

use crate::design::Design;
use crate::numeric::error::Result;
use crate::numeric::parallel::Context;
use crate::scan::dosages::products;

/// So many values stay in the cache while each vector in turn is multiplied by them.
const CACHED_VALUES: usize = 1 << 16;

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

/// One variable in each contiguous row, as dosages are held.
pub struct Rows<'a>(pub ArrayView2<'a, f32>);

impl Source for Rows<'_> {
    fn dim(&self) -> (usize, usize) {
        self.0.t().dim()
    }

    fn gather(&self, chosen: &[usize]) -> Array2<f64> {
        let mut out = Array2::zeros((chosen.len(), self.0.ncols()));
        for (mut row, &j) in out.rows_mut().into_iter().zip(chosen) {
            row.zip_mut_with(&self.0.row(j), |out, &x| *out = f64::from(x));
        }
        out
    }

    fn products(&self, vectors: &ArrayRef2<f64>, context: Context) -> Result<Array2<f64>> {
        let size = (CACHED_VALUES / self.0.ncols().max(1)).max(1);
        context.fill_columns((vectors.nrows(), self.0.nrows()), size, |range, mut out| {
            let block = self.0.slice(s![range, ..]);
            for (mut out, vector) in out.axis_iter_mut(Axis(0)).zip(vectors.rows()) {
                out.assign(&products(block, &vector));
            }
        })
    }
}
