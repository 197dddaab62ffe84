//! One record, whichever format it was stored in.

use crate::numeric::error::{Error, Result};

/// Codes among the alleles of a call: a dot, and a place that a shorter call does not have.
pub const MISSING: i16 = -1;
pub const ABSENT: i16 = -2;
const MOST_CELLS: usize = 1 << 28;

/// The FORMAT fields that give a dosage, the most exact first.
#[derive(Clone, Copy, PartialEq)]
pub enum Field {
    Ds,
    Hds,
    Gp,
    Gt,
}

impl Field {
    pub const ALL: [Self; 4] = [Self::Ds, Self::Hds, Self::Gp, Self::Gt];

    pub fn name(self) -> &'static str {
        ["DS", "HDS", "GP", "GT"][self as usize]
    }
}

/// The values of one field, `width` for each sample.
#[derive(Default)]
pub struct Cells<T> {
    pub width: usize,
    pub values: Vec<T>,
}

impl<T: Copy> Cells<T> {
    pub fn reset(&mut self, samples: usize, width: usize, fill: T) -> Result<()> {
        self.width = width.max(1);
        self.values.clear();
        self.values.resize(cell_count(samples, self.width)?, fill);
        Ok(())
    }

    pub fn samples(&self) -> std::slice::ChunksExact<'_, T> {
        self.values.chunks_exact(self.width)
    }
}

pub fn cell_count(samples: usize, width: usize) -> Result<usize> {
    let count = samples.checked_mul(width).filter(|&count| count <= MOST_CELLS);
    count.ok_or_else(|| invalid(format!("it has {width} values for each sample, too many to hold")))
}

pub struct Site<'a> {
    pub id: &'a [u8],
    pub reference: &'a [u8],
    /// At least one, which may be a dot.
    pub alts: Vec<&'a [u8]>,
}

/// The part of a record that is parsed only once its position shows that it is wanted.
pub trait Record {
    fn site(&self) -> &Site<'_>;
    /// The numbers under an INFO key.
    fn info(&self, key: &str) -> Result<Vec<f32>>;
    fn has(&self, field: Field) -> bool;
    fn calls(&self, out: &mut Cells<i16>) -> Result<()>;
    /// NaN stands for a missing value, and for a place that a shorter list does not have.
    fn values(&self, field: Field, out: &mut Cells<f32>) -> Result<()>;
}

/// The reader puts the record's place before this.
pub fn invalid(cause: impl Into<String>) -> Error {
    Error::Input(cause.into())
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// For a message.
pub fn quoted(bytes: &[u8]) -> String {
    format!("{:?}", text(&bytes[..bytes.len().min(40)]))
}

/// A list with commas, in which what is no number is NaN.
pub fn numbers(list: &[u8]) -> Vec<f32> {
    text(list).split(',').map(|cell| cell.parse().unwrap_or(f32::NAN)).collect()
}
