//! A record of a BCF file (section 6.3 of the VCF specification).

use super::header::Header;
use super::input::{Bytes, damaged};
use super::record::{ABSENT, Cells, Field, MISSING, Record, Site, invalid, numbers};
use crate::numeric::error::Result;

const INT8: u8 = 1;
const INT16: u8 = 2;
const INT32: u8 = 3;
const FLOAT: u8 = 5;
const CHARACTER: u8 = 7;

/// The chromosome and the position.
pub fn place<'a>(record: &[u8], header: &'a Header) -> Result<(&'a [u8], i64)> {
    let mut bytes = Bytes(record);
    let chrom = header.contigs.get(&bytes.u32()?).ok_or_else(|| damaged("an unknown contig"))?;
    Ok((chrom.as_bytes(), i64::from(bytes.u32()?.wrapping_add(1))))
}

/// Lists of one type and one width.
#[derive(Clone, Copy)]
struct Typed<'a> {
    kind: u8,
    width: usize,
    bytes: &'a [u8],
}

impl<'a> Typed<'a> {
    fn read(bytes: &mut Bytes<'a>, lists: usize) -> Result<Self> {
        let [descriptor] = bytes.array()?;
        let (kind, mut width) = (descriptor & 15, usize::from(descriptor >> 4));
        if width == 15 {
            width = Self::integer(bytes)? as usize;
        }
        let size = match kind {
            0 => 0,
            INT8 | CHARACTER => 1,
            INT16 => 2,
            INT32 | FLOAT => 4,
            _ => return Err(damaged("a value of no known type")),
        };
        Ok(Self { kind, width, bytes: bytes.take(width.saturating_mul(size * lists))? })
    }

    fn integer(bytes: &mut Bytes) -> Result<u32> {
        match bytes.array()? {
            [0x11] => bytes.array().map(|[byte]| byte.into()),
            [0x12] => bytes.array().map(|two| u16::from_le_bytes(two).into()),
            [0x13] => bytes.u32(),
            _ => Err(damaged("a key or a length is no number")),
        }
    }

    fn text(self) -> &'a [u8] {
        let text = self.bytes.split(|&byte| byte == 0).next().unwrap_or_default();
        if text.is_empty() { b"." } else { text }
    }

    /// Converts each integer, given with the least of its type, which codes a missing value.
    /// The next one codes the end of a list. Returns whether these are integers.
    #[inline(always)]
    fn integers<T>(self, out: &mut [T], convert: impl Fn(i32, i32) -> T) -> bool {
        let (bytes, out) = (self.bytes, out.iter_mut());
        match self.kind {
            INT8 => out.zip(bytes).for_each(|(out, &x)| *out = convert((x as i8).into(), -128)),
            INT16 => out.zip(bytes.as_chunks().0).for_each(|(out, &x)| {
                *out = convert(i16::from_le_bytes(x).into(), i16::MIN.into());
            }),
            INT32 => out.zip(bytes.as_chunks().0).for_each(|(out, &x)| {
                *out = convert(i32::from_le_bytes(x), i32::MIN);
            }),
            kind => return kind == 0,
        }
        true
    }

    /// Returns whether these are numbers.
    fn floats(self, out: &mut [f32]) -> bool {
        if self.kind != FLOAT {
            return self.integers(out, |x, least| if x <= least + 1 { f32::NAN } else { x as f32 });
        }
        for (out, &bytes) in out.iter_mut().zip(self.bytes.as_chunks().0) {
            // BCF's own codes are signalling NaNs.
            let x = f32::from_le_bytes(bytes);
            *out = if x.is_nan() { f32::NAN } else { x };
        }
        true
    }
}

pub struct Binary<'a> {
    header: &'a Header,
    site: Site<'a>,
    /// The number of INFO pairs, and their bytes.
    info: (u16, Bytes<'a>),
    fields: [Option<Typed<'a>>; 4],
}

impl<'a> Binary<'a> {
    /// `keys` are the header's numbers for `Field::ALL`.
    pub fn parse(
        (shared, own): (&'a [u8], &'a [u8]),
        header: &'a Header,
        keys: &[Option<u32>; 4],
    ) -> Result<Self> {
        let (mut shared, mut own) = (Bytes(shared), Bytes(own));
        shared.take(16)?;
        let (pairs, alleles) = (shared.array()?, shared.array()?);
        let counts = shared.u32()?;
        let (formats, samples) = (counts >> 24, (counts & 0xff_ffff) as usize);
        if formats > 0 && samples != header.samples.len() {
            return Err(damaged("a record has more or fewer samples than the header"));
        }
        let id = Typed::read(&mut shared, 1)?.text();
        let mut allele = || Typed::read(&mut shared, 1).map(Typed::text);
        let reference = allele()?;
        let alts = (1..u16::from_le_bytes(alleles)).map(|_| allele());
        let mut alts = alts.collect::<Result<Vec<_>>>()?;
        alts.resize(alts.len().max(1), b".");
        let _filters = Typed::read(&mut shared, 1)?;

        let mut fields = [None; 4];
        for _ in 0..formats {
            let (key, values) = (Typed::integer(&mut own)?, Typed::read(&mut own, samples)?);
            if let Some(place) = keys.iter().position(|&own| own == Some(key)) {
                fields[place] = Some(values).filter(|values| !values.bytes.is_empty());
            }
        }
        let site = Site { id, reference, alts };
        Ok(Self { header, site, info: (u16::from_le_bytes(pairs), shared), fields })
    }

    fn field(&self, field: Field) -> Typed<'a> {
        self.fields[field as usize].expect("a field of the record")
    }
}

impl Record for Binary<'_> {
    fn site(&self) -> &Site<'_> {
        &self.site
    }

    fn info(&self, key: &str) -> Result<Vec<f32>> {
        let (wanted, (count, mut bytes)) = (self.header.key(key), self.info);
        for _ in 0..count {
            let (key, values) = (Typed::integer(&mut bytes)?, Typed::read(&mut bytes, 1)?);
            if Some(key) == wanted {
                let mut out = vec![f32::NAN; values.width.min(values.bytes.len())];
                return Ok(if values.floats(&mut out) { out } else { numbers(values.text()) });
            }
        }
        Ok(Vec::new())
    }

    fn has(&self, field: Field) -> bool {
        self.fields[field as usize].is_some()
    }

    fn calls(&self, out: &mut Cells<i16>) -> Result<()> {
        let calls = self.field(Field::Gt);
        out.reset(self.header.samples.len(), calls.width, ABSENT)?;
        let allele = |x: i32, least| match x {
            _ if x == least + 1 => ABSENT,
            _ => ((x >> 1) - 1).clamp(MISSING.into(), i16::MAX.into()) as i16,
        };
        let is_coded = calls.integers(&mut out.values, allele);
        if is_coded { Ok(()) } else { Err(invalid("its GT is not coded as BCF's calls are")) }
    }

    fn values(&self, field: Field, out: &mut Cells<f32>) -> Result<()> {
        let values = self.field(field);
        out.reset(self.header.samples.len(), values.width, f32::NAN)?;
        if values.floats(&mut out.values) {
            return Ok(());
        }
        Err(invalid(format!("the header must declare {} as Type=Float", field.name())))
    }
}
