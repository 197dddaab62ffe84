//! Reads X a tile at a time, whatever its type and layout.

use std::ops::Range;

use ndarray::{ArrayView2, ArrayViewMut2, Axis, ShapeBuilder, s};

use crate::numeric::simd::LANES;
use crate::numeric::thin::prefetch;
use crate::numeric::vectors::padded_width;
use crate::vectorized;

/// X as the caller holds it, with any strides.
#[derive(Clone, Copy)]
pub enum Data<'a> {
    F64(ArrayView2<'a, f64>),
    F32(ArrayView2<'a, f32>),
    I8(ArrayView2<'a, i8>),
}

macro_rules! each_type {
    ($data:expr, $x:ident => $body:expr) => {
        match $data {
            Data::F64($x) => $body,
            Data::F32($x) => $body,
            Data::I8($x) => $body,
        }
    };
}

impl<'a> Data<'a> {
    pub fn dim(&self) -> (usize, usize) {
        each_type!(self, x => x.dim())
    }

    /// The same view for a shorter time; ndarray's views do not shorten by themselves.
    pub fn reborrow<'b>(self) -> Data<'b>
    where
        'a: 'b,
    {
        match self {
            Self::F64(x) => Data::F64(x.reborrow()),
            Self::F32(x) => Data::F32(x.reborrow()),
            Self::I8(x) => Data::I8(x.reborrow()),
        }
    }
}

/// Column j is read as `(x − mean[j] − remainder[j]) · weight[j]`.
#[derive(Clone, Copy)]
pub struct Centring<'a> {
    pub mean: &'a [f64],
    pub remainder: &'a [f64],
    pub weight: &'a [f64],
}

/// A rectangle of X.
#[derive(Clone)]
pub struct Span {
    pub rows: Range<usize>,
    pub columns: Range<usize>,
}

impl Span {
    pub fn along(&self, axis: Axis) -> Range<usize> {
        if axis == Axis(0) { self.rows.clone() } else { self.columns.clone() }
    }
}

/// A centred copy of a rectangle, laid out as X is: in lines, each padded to whole packs.
#[derive(Default)]
pub struct Tile {
    buffer: Vec<f64>,
    start: usize,
    lines: usize,
    length: usize,
    by_rows: bool,
}

impl Tile {
    fn reshape(&mut self, lines: usize, length: usize, by_rows: bool) {
        let size = lines * padded_width(length) + LANES;
        if self.buffer.len() < size {
            self.buffer = vec![0.0; size];
        }
        // Start on a cache line.
        self.start = self.buffer.as_ptr().addr().wrapping_neg() % 64 / 8;
        (self.lines, self.length, self.by_rows) = (lines, length, by_rows);
    }

    pub fn stride(&self) -> usize {
        padded_width(self.length)
    }

    /// Every line, with its padding.
    pub fn values(&mut self) -> &mut [f64] {
        let size = self.lines * self.stride();
        &mut self.buffer[self.start..][..size]
    }

    pub fn lines(&mut self) -> ArrayViewMut2<'_, f64> {
        ArrayViewMut2::from_shape((self.lines, self.stride()), self.values())
            .expect("a tile's size")
    }

    /// The rectangle, with X's own rows and columns.
    pub fn view(&self) -> ArrayView2<'_, f64> {
        let shape = (self.lines, self.length).strides((self.stride(), 1));
        let lines =
            ArrayView2::from_shape(shape, &self.buffer[self.start..]).expect("a tile's size");
        if self.by_rows { lines } else { lines.reversed_axes() }
    }
}

/// X, or some of its rows.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub data: Data<'a>,
    pub subset: Option<&'a [usize]>,
}

impl<'a> Source<'a> {
    pub fn new(data: Data<'a>) -> Self {
        Self { data, subset: None }
    }

    pub fn dim(&self) -> (usize, usize) {
        let (n, p) = self.data.dim();
        (self.subset.map_or(n, <[usize]>::len), p)
    }

    pub fn bytes(&self) -> usize {
        let (n, p) = self.dim();
        n * p * each_type!(self.data, x => x.first().map_or(0, size_of_val))
    }

    /// Whether a row's values lie closer together than a column's.
    pub fn by_rows(&self) -> bool {
        let (down, across) = each_type!(self.data, x => (x.strides()[0], x.strides()[1]));
        let (n, p) = self.data.dim();
        n == 1 || (p > 1 && across.abs() <= down.abs())
    }

    pub fn row_in_data(&self, row: usize) -> usize {
        self.subset.map_or(row, |subset| subset[row])
    }

    #[allow(clippy::useless_conversion)]
    pub fn get(&self, row: usize, column: usize) -> f64 {
        each_type!(self.data, x => x[(self.row_in_data(row), column)].into())
    }

    pub fn column(self, column: usize) -> impl ExactSizeIterator<Item = f64> {
        (0..self.dim().0).map(move |row| self.get(row, column))
    }

    /// X itself, if products can read it in place.
    pub fn in_place(&self) -> Option<ArrayView2<'a, f64>> {
        match (self.data, self.subset) {
            (Data::F64(x), None) if x.strides()[usize::from(self.by_rows())] == 1 => Some(x),
            _ => None,
        }
    }

    pub fn read(&self, span: &Span, centring: Centring, tile: &mut Tile) {
        let (rows, columns) = (span.rows.len(), span.columns.len());
        let by_rows = self.by_rows();
        let (lines, length) = if by_rows { (rows, columns) } else { (columns, rows) };
        tile.reshape(lines, length, by_rows);
        read_any(self, span, centring, tile);
    }
}

vectorized! {
    fn read_any[_simd](source: &Source, span: &Span, centring: Centring, tile: &mut Tile) {
        each_type!(source.data, x => read_typed(x, source, span, centring, tile))
    }
}

#[inline(always)]
fn read_typed<T: Copy + Into<f64>>(
    x: ArrayView2<T>,
    source: &Source,
    span: &Span,
    centring: Centring,
    tile: &mut Tile,
) {
    let (length, stride, by_rows) = (tile.length, tile.stride(), tile.by_rows);
    let mean = &centring.mean[span.columns.clone()];
    let remainder = &centring.remainder[span.columns.clone()];
    let weight = &centring.weight[span.columns.clone()];
    let rows = if by_rows || source.subset.is_some() { 0..x.nrows() } else { span.rows.clone() };
    let x = x.slice(s![rows, span.columns.clone()]);
    for (k, line) in tile.values().chunks_exact_mut(stride).enumerate() {
        line[stride - LANES..].fill(0.0);
        // Lines are too short for the processor to foresee the jump to the next.
        let later = k + 2;
        let later = match by_rows {
            true if span.rows.start + later < source.dim().0 => {
                source.row_in_data(span.rows.start + later) as isize * x.strides()[0]
            }
            true => 0,
            false => later as isize * x.strides()[1],
        };
        for j in (0..length).step_by(64 / size_of::<T>()) {
            prefetch(x.as_ptr().wrapping_offset(later).wrapping_add(j));
        }
        let line = &mut line[..length];
        if by_rows {
            let row = x.row(source.row_in_data(span.rows.start + k));
            let (mean, remainder, weight) =
                (&mean[..length], &remainder[..length], &weight[..length]);
            let centre = |j: usize, x: T| (x.into() - mean[j] - remainder[j]) * weight[j];
            if let Some(row) = row.as_slice() {
                let row = &row[..length];
                for j in 0..length {
                    line[j] = centre(j, row[j]);
                }
            } else {
                for j in 0..length {
                    line[j] = centre(j, row[j]);
                }
            }
        } else {
            let (column, mean, remainder, weight) = (x.column(k), mean[k], remainder[k], weight[k]);
            let centre = |x: T| (x.into() - mean - remainder) * weight;
            if let Some(subset) = source.subset {
                for (out, &i) in line.iter_mut().zip(&subset[span.rows.clone()]) {
                    *out = centre(column[i]);
                }
            } else if let Some(column) = column.as_slice() {
                for (out, &x) in line.iter_mut().zip(column) {
                    *out = centre(x);
                }
            } else {
                for i in 0..length {
                    line[i] = centre(column[i]);
                }
            }
        }
    }
}
