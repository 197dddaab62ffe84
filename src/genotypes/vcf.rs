//! A line of a VCF file.

use std::cell::OnceCell;

use super::record::{ABSENT, Cells, Field, MISSING, Record, Site, invalid, numbers, quoted};
use crate::numeric::error::Result;

const POWERS: [f32; 8] = [1.0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7];

/// The chromosome and the position.
pub fn place(line: &[u8]) -> Result<(&[u8], i64)> {
    let mut cells = line.splitn(3, |&byte| byte == b'\t');
    let (chrom, pos) = (cells.next().unwrap_or_default(), cells.next().unwrap_or_default());
    // R writes the position 100000 as 1e+05.
    match str::from_utf8(pos).ok().and_then(|pos| pos.parse::<f64>().ok()) {
        Some(pos) if pos.fract() == 0.0 && (0.0..9e15).contains(&pos) => Ok((chrom, pos as i64)),
        _ => Err(invalid(format!(
            "has a line that is not valid VCF, or is damaged: {}; its second column, after a tab, \
             must be a position",
            quoted(line)
        ))),
    }
}

pub struct Line<'a> {
    site: Site<'a>,
    info: &'a [u8],
    /// The place of each field among those of a sample.
    places: [Option<usize>; 4],
    genotypes: &'a [u8],
    samples: usize,
    starts: OnceCell<Vec<usize>>,
}

impl<'a> Line<'a> {
    pub fn parse(line: &'a [u8], samples: usize) -> Result<Self> {
        let (mut cells, mut start) = ([&line[..0]; 9], 0);
        let mut tabs = memchr::memchr_iter(b'\t', line);
        for cell in &mut cells {
            let end = tabs.next().ok_or_else(|| invalid("it has no samples, or is cut short"))?;
            (*cell, start) = (&line[start..end], end + 1);
        }
        let [_, _, id, reference, alts, _, _, info, format] = cells;
        let site = Site { id, reference, alts: alts.split(|&byte| byte == b',').collect() };
        let places = Field::ALL.map(|field| {
            format.split(|&byte| byte == b':').position(|key| key == field.name().as_bytes())
        });
        Ok(Self { site, info, places, genotypes: &line[start..], samples, starts: OnceCell::new() })
    }

    /// For each sample, the rest of the line from its value of `field`; empty if it has none.
    fn cells(&self, field: Field) -> Result<impl Iterator<Item = &'a [u8]>> {
        let starts = self.starts.get_or_init(|| {
            let mut starts = Vec::with_capacity(self.samples);
            starts.push(0);
            starts.extend(memchr::memchr_iter(b'\t', self.genotypes).map(|tab| tab + 1));
            starts
        });
        if starts.len() != self.samples {
            let (found, named) = (starts.len(), self.samples);
            return Err(invalid(format!("it has {found} samples, where the header has {named}")));
        }
        let place = self.places[field as usize].expect("a field of the record");
        Ok(starts.iter().map(move |&start| {
            let mut rest = &self.genotypes[start..];
            for _ in 0..place {
                rest = match rest.iter().position(|&byte| byte == b':' || byte == b'\t') {
                    Some(end) if rest[end] == b':' => &rest[end + 1..],
                    _ => &[],
                };
            }
            rest
        }))
    }

    /// Reads lists whose `item`s are parted by what `is_mark` takes, widening `out` as needed.
    fn lists<T: Copy>(
        &self,
        field: Field,
        (mut width, absent): (usize, T),
        is_mark: impl Fn(u8) -> bool,
        item: impl Fn(&mut &[u8]) -> Option<T>,
        out: &mut Cells<T>,
    ) -> Result<()> {
        loop {
            out.reset(self.samples, width, absent)?;
            for (cell, list) in self.cells(field)?.zip(out.values.chunks_exact_mut(out.width)) {
                let (mut rest, mut count) = (cell, 0);
                loop {
                    let value = item(&mut rest).ok_or_else(|| unreadable(field, cell))?;
                    if let Some(place) = list.get_mut(count) {
                        *place = value;
                    }
                    count += 1;
                    match rest {
                        [] | [b':' | b'\t', ..] => break,
                        [mark, after @ ..] if is_mark(*mark) => rest = after,
                        _ => return Err(unreadable(field, cell)),
                    }
                }
                width = width.max(count);
            }
            if width == out.width {
                return Ok(());
            }
        }
    }

    /// The usual line, whose calls are all diploid, with one character an allele.
    fn plain_calls(&self, out: &mut Cells<i16>) -> Result<bool> {
        if self.places[Field::Gt as usize] != Some(0) {
            return Ok(false);
        }
        out.reset(self.samples, 2, ABSENT)?;
        let calls = out.values.as_chunks_mut::<2>().0;
        if let (cells, &[a, mark, b]) = self.genotypes.as_chunks::<4>()
            && cells.len() + 1 == self.samples
        {
            let (calls, last) = calls.split_at_mut(cells.len());
            return Ok(diploid_calls(cells, calls) & diploid_calls(&[[a, mark, b, b'\t']], last));
        }
        let opening = |cell: &[u8]| match *cell {
            [a, mark, b, b':' | b'\t', ..] | [a, mark, b] => [a, mark, b, b'\t'],
            _ => [0; 4],
        };
        Ok(diploid_calls(&self.cells(Field::Gt)?.map(opening).collect::<Vec<_>>(), calls))
    }
}

/// Whether all of them were such. It has no branch, so that it is vectorised.
fn diploid_calls(cells: &[[u8; 4]], calls: &mut [[i16; 2]]) -> bool {
    let mut is_plain = true;
    for (cell, call) in cells.iter().zip(calls) {
        let word = u32::from_le_bytes(*cell);
        let marks = word & 0xff00_ff00;
        is_plain &= (marks == 0x0900_2f00) | (marks == 0x0900_7c00);
        let [a, b] = [word & 0xff, word >> 16 & 0xff].map(|byte| {
            let (digit, is_dot) = (byte.wrapping_sub(u32::from(b'0')), byte == u32::from(b'.'));
            is_plain &= (digit < 10) | is_dot;
            if is_dot { MISSING } else { digit as i16 }
        });
        *call = [a, b];
    }
    is_plain
}

impl Record for Line<'_> {
    fn site(&self) -> &Site<'_> {
        &self.site
    }

    fn info(&self, key: &str) -> Result<Vec<f32>> {
        let mut pairs = self.info.split(|&byte| byte == b';');
        let value = pairs.find_map(|pair| pair.strip_prefix(key.as_bytes())?.strip_prefix(b"="));
        Ok(value.map(numbers).unwrap_or_default())
    }

    fn has(&self, field: Field) -> bool {
        self.places[field as usize].is_some()
    }

    fn calls(&self, out: &mut Cells<i16>) -> Result<()> {
        if self.plain_calls(out)? {
            return Ok(());
        }
        self.lists(Field::Gt, (2, ABSENT), |mark| mark == b'/' || mark == b'|', allele, out)
    }

    fn values(&self, field: Field, out: &mut Cells<f32>) -> Result<()> {
        let first = self.cells(field)?.next().unwrap_or_default();
        let width = 1 + value_of(first).iter().filter(|&&byte| byte == b',').count();
        self.lists(field, (width, f32::NAN), |mark| mark == b',', number, out)
    }
}

fn value_of(cell: &[u8]) -> &[u8] {
    cell.split(|&byte| byte == b':' || byte == b'\t').next().unwrap_or_default()
}

#[cold]
fn unreadable(field: Field, cell: &[u8]) -> crate::numeric::error::Error {
    invalid(format!("{} is no {}; a missing one is '.'", quoted(value_of(cell)), field.name()))
}

fn allele(rest: &mut &[u8]) -> Option<i16> {
    // Since VCF 4.4 the first allele may have a mark of its own.
    if let [b'/' | b'|', after @ ..] = *rest {
        *rest = after;
    }
    match *rest {
        [] | [b':' | b'\t', ..] => Some(MISSING),
        [b'.', after @ ..] => {
            *rest = after;
            Some(MISSING)
        }
        _ => {
            let (value, count) = digits(rest, 0);
            (1..=4).contains(&count).then_some(value as i16)
        }
    }
}

fn number(rest: &mut &[u8]) -> Option<f32> {
    let whole = *rest;
    let (mut value, before) = digits(rest, 0);
    let mut after = 0;
    if let [b'.', fraction @ ..] = *rest {
        *rest = fraction;
        (value, after) = digits(rest, value);
    }
    let is_end = |byte: &u8| matches!(byte, b',' | b':' | b'\t');
    match (before + after, rest.first().is_none_or(is_end)) {
        (0, true) => Some(f32::NAN),
        // Both are exact in single precision, so their quotient is correctly rounded.
        (1..8, true) => Some(value as f32 / POWERS[after]),
        _ => {
            let cell;
            (cell, *rest) = whole.split_at(whole.iter().position(is_end).unwrap_or(whole.len()));
            str::from_utf8(cell).ok()?.parse().ok()
        }
    }
}

/// Appends the leading digits of `rest` to `value`, and counts them.
#[inline(always)]
fn digits(rest: &mut &[u8], mut value: u32) -> (u32, usize) {
    let mut count = 0;
    while let [digit @ b'0'..=b'9', after @ ..] = *rest {
        value = value.wrapping_mul(10).wrapping_add(u32::from(digit - b'0'));
        (*rest, count) = (after, count + 1);
    }
    (value, count)
}
