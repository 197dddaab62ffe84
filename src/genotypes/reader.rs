//! Goes through the records of a file, or of one region of it.

use std::collections::BTreeMap;
use std::io::BufRead;
use std::path::PathBuf;
use std::sync::Arc;

use super::bcf::{self, Binary};
use super::dosage::Decoder;
use super::header::{self, Header};
use super::index::{self, Contig};
use super::input::{Bytes, Input, damaged};
use super::record::{Field, Record, invalid, text};
use super::vcf::{self, Line};
use crate::numeric::error::{Error, Result};
use crate::numeric::parallel::Context;
use crate::scan::dosages::Common;

/// Every error's text is to follow the name of the file.
pub struct VariantFile {
    path: PathBuf,
    pub header: Header,
    /// Those of the first index that goes with the file, if any does.
    pub contigs: Option<Vec<Contig>>,
}

impl VariantFile {
    pub fn open(path: PathBuf, indexes: &[PathBuf]) -> Result<Self> {
        let header = Header::read(&mut Input::open(&path).map_err(damaged)?)?;
        if header.samples.is_empty() {
            return Err(invalid("has no samples; give a VCF with genotypes"));
        }
        let contigs = indexes
            .iter()
            .find_map(|index| index::read(index, &header, &mut Input::open(&path).ok()?).ok());
        Ok(Self { path, header, contigs })
    }
}

/// For each contig that has records, bounds on their positions.
pub fn spans(file: &Arc<VariantFile>, context: Context) -> Result<BTreeMap<String, (i64, i64)>> {
    let (mut spans, mut regions) = (BTreeMap::new(), Vec::new());
    // An index bounds all but a contig's last few records.
    for (contig, own) in file.contigs.iter().flatten().enumerate() {
        let (start, end) = own.known_span();
        spans.insert(own.name.clone(), (start, end));
        regions.push(Some(Region { contig, start: end + 1, end: i64::MAX }));
    }
    regions.extend(file.contigs.is_none().then_some(None));
    for region in regions {
        let mut reader = Reader::new(file.clone(), region, Vec::new(), Vec::new())?;
        while let Some(pos) = reader.advance(context)? {
            let span = spans.entry(text(&reader.chrom)).or_insert((pos, pos));
            *span = (span.0.min(pos), span.1.max(pos));
        }
    }
    Ok(spans)
}

/// Strings end to end, as Arrow holds them.
#[derive(Default)]
pub struct Strings {
    pub bytes: Vec<u8>,
    pub ends: Vec<i64>,
}

impl Strings {
    fn push(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(String::from_utf8_lossy(bytes).as_bytes());
        self.ends.push(self.bytes.len() as i64);
    }
}

/// A row for each ALT allele.
#[derive(Default)]
pub struct Variants {
    pub chrom: Strings,
    pub pos: Vec<i64>,
    pub id: Strings,
    pub reference: Strings,
    pub alt: Strings,
    pub first_alt: Strings,
    pub info: Vec<f64>,
    /// The field that gave the dosages.
    pub field: Strings,
    /// Whether the record has any field that shows how many copies a sample has.
    pub has_ploidy: Vec<bool>,
    pub dosages: Vec<f32>,
}

/// One of an indexed file's contigs, from `start` to `end` with both included.
pub struct Region {
    pub contig: usize,
    pub start: i64,
    pub end: i64,
}

/// Passes over the rest of an interval of `width` bases once a common variant is found in it.
pub struct Thinning {
    pub width: i64,
    pub common: Common,
}

pub struct Reader {
    file: Arc<VariantFile>,
    input: Input,
    region: Option<Region>,
    columns: Vec<usize>,
    info_keys: Vec<String>,
    is_done: bool,
    /// The present record, and for BCF the length of its part that the samples share.
    record: Vec<u8>,
    shared: usize,
    chrom: Vec<u8>,
    /// The positions on `chrom` that thinning passes over.
    passed: std::ops::Range<i64>,
}

impl Reader {
    /// The imputation score is the first of `info_keys` that a record has.
    pub fn new(
        file: Arc<VariantFile>,
        region: Option<Region>,
        columns: Vec<usize>,
        info_keys: Vec<String>,
    ) -> Result<Self> {
        let input = Input::open(&file.path).map_err(damaged)?;
        let start = region.as_ref().map(|region| region.start);
        let (record, chrom) = (Vec::new(), Vec::new());
        let (is_done, shared, passed) = (false, 0, 0..0);
        let mut reader = Self {
            file,
            input,
            region,
            columns,
            info_keys,
            is_done,
            record,
            shared,
            chrom,
            passed,
        };
        match start {
            Some(start) => reader.skip_to(start)?,
            None => drop(Header::read(&mut reader.input)?),
        }
        Ok(reader)
    }

    /// The next variants, until there are `rows`. None are left once this returns none.
    pub fn read(
        &mut self,
        context: Context,
        rows: usize,
        thinning: Option<&Thinning>,
    ) -> Result<Variants> {
        let (mut out, mut decoder) = (Variants::default(), Decoder::default());
        let file = self.file.clone();
        let keys = Field::ALL.map(|field| file.header.key(field.name()));
        while out.pos.len() < rows {
            let Some(pos) = self.advance(context)? else { break };
            if self.passed.contains(&pos) {
                self.skip_to(self.passed.end)?;
                continue;
            }
            let first = out.dosages.len();
            let added = if file.header.is_bcf {
                Binary::parse(self.record.split_at(self.shared), &file.header, &keys)
                    .and_then(|record| self.add(&record, pos, &mut decoder, &mut out))
            } else {
                Line::parse(&self.record, file.header.samples.len())
                    .and_then(|record| self.add(&record, pos, &mut decoder, &mut out))
            };
            added.map_err(|cause| self.at_record(pos, &cause))?;
            if let Some(Thinning { width, common }) = thinning
                && out.dosages[first..].chunks(self.columns.len()).any(|row| common.holds(row))
            {
                self.passed = pos + 1..(pos / width + 1) * width;
            }
        }
        Ok(out)
    }

    fn at_record(&self, pos: i64, cause: &Error) -> Error {
        invalid(format!("has a record at {}:{pos} that cannot be used: {cause}", text(&self.chrom)))
    }

    /// Moves on towards `pos`, as far as an index shows that no wanted record is passed.
    fn skip_to(&mut self, pos: i64) -> Result<()> {
        let (Some(region), Some(contigs)) = (&self.region, &self.file.contigs) else {
            return Ok(());
        };
        match contigs[region.contig].offset(pos) {
            Some(offset) if offset > self.input.offset() => {
                self.input.seek(offset).map_err(damaged)?
            }
            Some(_) => {}
            None => self.is_done = true,
        }
        Ok(())
    }

    /// Loads the next record of the region, and gives its position.
    fn advance(&mut self, context: Context) -> Result<Option<i64>> {
        for count in 1u64.. {
            if count % 1024 == 0 {
                context.check()?;
            }
            self.is_done = self.is_done || !self.load()?;
            if self.is_done {
                break;
            }
            let header = &self.file.header;
            let (chrom, pos) = if header.is_bcf {
                bcf::place(&self.record, header)
            } else {
                vcf::place(&self.record)
            }?;
            if let (Some(region), Some(contigs)) = (&self.region, &self.file.contigs) {
                self.is_done = chrom != contigs[region.contig].name.as_bytes() || pos > region.end;
                if self.is_done || pos < region.start {
                    continue;
                }
            }
            if chrom != self.chrom {
                (self.chrom, self.passed) = (chrom.into(), 0..0);
            }
            return Ok(Some(pos));
        }
        Ok(None)
    }

    fn load(&mut self) -> Result<bool> {
        let (input, record, header) = (&mut self.input, &mut self.record, &self.file.header);
        if header.is_bcf {
            if input.fill_buf().map_err(damaged)?.is_empty() {
                return Ok(false);
            }
            input.bytes(8, record).map_err(damaged)?;
            let mut lengths = Bytes(record);
            self.shared = lengths.u32()? as usize;
            let length = self.shared + lengths.u32()? as usize;
            return input.bytes(length, record).map(|()| true).map_err(damaged);
        }
        while input.line(record).map_err(damaged)? {
            // Files that were joined end to end repeat their header.
            if record.starts_with(b"#CHROM") && header::samples(&text(record)) != header.samples {
                return Err(invalid(
                    "has a second #CHROM line with other samples; use bcftools concat",
                ));
            }
            if !(record.is_empty() || record.starts_with(b"#")) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn add(
        &self,
        record: &impl Record,
        pos: i64,
        decoder: &mut Decoder,
        out: &mut Variants,
    ) -> Result<()> {
        let (header, site) = (&self.file.header, record.site());
        let field = decoder.decode(record, header)?.map_or("neither", Field::name);
        let scores =
            self.info_keys.iter().map(|key| record.info(key)).collect::<Result<Vec<_>>>()?;
        let has_ploidy = [Field::Gt, Field::Hds, Field::Gp].into_iter().any(|x| record.has(x));
        let rows = decoder.dosages.chunks_exact(header.samples.len());
        for (k, (alt, row)) in site.alts.iter().zip(rows).enumerate() {
            out.chrom.push(&self.chrom);
            out.pos.push(pos);
            out.id.push(site.id);
            out.reference.push(site.reference);
            out.alt.push(alt);
            out.first_alt.push(site.alts[0]);
            let mut own = scores.iter().filter_map(|list| list.get(k).or(list.last()));
            out.info.push(own.find(|x| !x.is_nan()).map_or(f64::NAN, |&x| x.into()));
            out.field.push(field.as_bytes());
            out.has_ploidy.push(has_ploidy);
            out.dosages.extend(self.columns.iter().map(|&column| row[column]));
        }
        Ok(())
    }
}
