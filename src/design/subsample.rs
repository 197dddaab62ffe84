//! The design of some of X's rows.

use ndarray::{Array2, ShapeBuilder};

use super::Design;
use super::source::{Data, Source};
use crate::numeric::error::{Error, Result};
use crate::numeric::parallel::Context;
use crate::stats::adjustment::Adjustment;

/// A subsample of up to this many values is copied, which makes each later pass quicker.
const SMALL_COPY: usize = 1 << 20;

impl Design<'_> {
    /// Calls `job` with the design of `rows` alone: centre, scale and projection are all redone.
    pub fn with_subsample<T>(
        &self,
        rows: &[usize],
        context: Context,
        job: impl FnOnce(&Design) -> Result<T>,
    ) -> Result<T> {
        let (n, p) = self.dim();
        if rows.is_empty() || rows.iter().any(|&i| i >= n) {
            return Err(Error::Input(format!("a subsample needs rows between 0 and {}", n - 1)));
        }
        let basis = Adjustment::on_rows(&self.basis, rows).basis;
        let rows: Vec<_> = rows.iter().map(|&i| self.source.row_in_data(i)).collect();
        let mut source = Source { data: self.source.data.reborrow(), subset: Some(&rows) };
        let copy = (rows.len() * p <= SMALL_COPY).then(|| source.gather()).flatten();
        if let Some(copy) = &copy {
            source = Source::new(Data::F64(copy.view()));
        }
        job(&Design::measure(source, "X", &basis, self.scaled, context)?)
    }
}

impl Source<'_> {
    /// A copy of the subset's rows, if that would let products read them in place.
    fn gather(&self) -> Option<Array2<f64>> {
        let (Data::F64(x), Some(rows)) = (self.data, self.subset) else { return None };
        let mut values = Vec::with_capacity(rows.len() * x.ncols());
        if self.by_rows() {
            for &i in rows {
                match x.row(i).as_slice() {
                    Some(row) => values.extend_from_slice(row),
                    None => values.extend(x.row(i)),
                }
            }
        } else {
            for column in x.columns() {
                values.extend(rows.iter().map(|&i| column[i]));
            }
        }
        Array2::from_shape_vec(self.dim().set_f(!self.by_rows()), values).ok()
    }
}
