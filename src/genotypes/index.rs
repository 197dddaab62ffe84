//! A tabix or CSI index, reduced to the places from which to start reading.

use std::io::Read;
use std::path::Path;

use super::header::Header;
use super::input::{Bytes, Input, damaged};
use super::record::text;
use crate::numeric::error::Result;

pub struct Contig {
    pub name: String,
    /// Rising pairs of a position and an offset: no record before the offset lies past the position.
    points: Vec<(i64, u64)>,
    end: u64,
    /// No record lies before this position.
    start: i64,
}

impl Contig {
    /// A position before the first record, and the last from which there is any left to read.
    pub fn known_span(&self) -> (i64, i64) {
        let last = self.points.iter().rfind(|&&(_, offset)| offset < self.end);
        (self.start, last.map_or(self.start, |&(passed, _)| passed.max(self.start)))
    }

    /// An offset with every record from `pos` on behind it, or none if there is no such record.
    pub fn offset(&self, pos: i64) -> Option<u64> {
        let after = self.points.partition_point(|&(passed, _)| passed < pos);
        Some(self.points[after.max(1) - 1].1).filter(|&offset| offset < self.end)
    }
}

/// The contigs that have records. An index whose last record does not end `file` is an error.
pub fn read(path: &Path, header: &Header, file: &mut Input) -> Result<Vec<Contig>> {
    let mut data = Vec::new();
    Input::open(path).and_then(|mut input| input.read_to_end(&mut data)).map_err(damaged)?;
    let contigs = parse(Bytes(&data), header)?;
    file.seek(contigs.iter().map(|contig| contig.end).max().unwrap_or(0)).map_err(damaged)?;
    let mut rest = Vec::new();
    file.take(1024).read_to_end(&mut rest).map_err(damaged)?;
    if rest.trim_ascii().is_empty() { Ok(contigs) } else { Err(damaged("it is another file's")) }
}

fn parse(mut data: Bytes, header: &Header) -> Result<Vec<Contig>> {
    let (layout, count, names) = match &data.array()? {
        b"TBI\x01" => {
            (Layout { shift: 14, depth: 5, is_csi: false }, data.u32()?, names(&mut data)?)
        }
        b"CSI\x01" => {
            let layout = Layout { shift: data.u32()?, depth: data.u32()?, is_csi: true };
            let length = data.u32()?;
            let mut tabix = Bytes(data.take(length as usize)?);
            let names = if length == 0 { Vec::new() } else { names(&mut tabix)? };
            (layout, data.u32()?, names)
        }
        _ => return Err(damaged("it is no index")),
    };
    if layout.shift > 30 || layout.depth > 10 {
        return Err(damaged("its bins are too large"));
    }
    let mut contigs = Vec::new();
    for id in 0..count {
        if let Some(contig) = layout.contig(&mut data)? {
            let name = if header.is_bcf { header.contigs.get(&id) } else { names.get(id as usize) };
            let name = name.ok_or_else(|| damaged("a contig has no name"))?.clone();
            contigs.push(Contig { name, ..contig });
        }
    }
    Ok(contigs)
}

fn names(data: &mut Bytes) -> Result<Vec<String>> {
    data.take(24)?;
    let length = data.u32()?;
    Ok(data.take(length as usize)?.split(|&byte| byte == 0).map(text).collect())
}

struct Layout {
    shift: u32,
    depth: u32,
    is_csi: bool,
}

impl Layout {
    /// The bases of a bin, counted from 0 and without the end. The bin of statistics has none.
    fn span(&self, bin: u32) -> Option<(i64, i64)> {
        let mut place = i64::from(bin);
        for level in 0..=self.depth {
            let (bins, shift) = (1 << (3 * level), self.shift + 3 * (self.depth - level));
            if place < bins {
                return Some((place << shift, (place + 1) << shift));
            }
            place -= bins;
        }
        None
    }

    fn contig(&self, data: &mut Bytes) -> Result<Option<Contig>> {
        let (mut points, mut starts) = (Vec::new(), Vec::new());
        let (mut first, mut end) = (u64::MAX, 0);
        for _ in 0..data.u32()? {
            let span = self.span(data.u32()?);
            let overlapping = if self.is_csi { data.u64()? } else { 0 };
            for _ in 0..data.u32()? {
                let (from, to) = (data.u64()?, data.u64()?);
                if let Some((start, stop)) = span {
                    (first, end) = (first.min(from), end.max(to));
                    points.extend([(start, overlapping), (stop, to)]);
                    starts.push(start);
                }
            }
        }
        for window in 0..if self.is_csi { 0 } else { data.u32()? } {
            points.push((i64::from(window) << self.shift, data.u64()?));
        }
        let Some(&start) = starts.iter().min() else {
            return Ok(None);
        };
        points.push((i64::MIN, first));
        points.sort_unstable();
        let mut reached = 0;
        points.retain(|&(passed, offset)| {
            let is_new = offset > reached || passed == i64::MIN;
            reached = reached.max(offset);
            is_new
        });
        Ok(Some(Contig { name: String::new(), points, end, start }))
    }
}
