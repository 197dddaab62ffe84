//! What the header of a VCF or BCF file says.

use std::collections::{BTreeMap, HashMap};
use std::io::BufRead;

use super::input::{Bytes, Input, damaged};
use super::record::text;
use crate::numeric::error::{Error, Result};

#[derive(Default)]
pub struct Header {
    pub is_bcf: bool,
    pub samples: Vec<String>,
    /// By the number under which BCF refers to them.
    pub contigs: BTreeMap<u32, String>,
    keys: HashMap<String, u32>,
    /// Whether DS is declared with a value for REF too.
    pub ds_has_ref: bool,
    /// PLINK spells a missing call with as many dots as the sample has copies.
    pub is_from_plink: bool,
}

impl Header {
    /// Leaves `input` at the first record.
    pub fn read(input: &mut Input) -> Result<Self> {
        let mut header = Self::default();
        header.keys.insert("PASS".into(), 0);
        let mut bytes = Vec::new();
        let start = input.fill_buf().map_err(damaged)?;
        if start.starts_with(b"BCF\x02") {
            header.is_bcf = true;
            input.bytes(9, &mut bytes).map_err(damaged)?;
            let length = Bytes(&bytes[5..]).u32()?;
            input.bytes(length as usize, &mut bytes).map_err(damaged)?;
            for line in bytes.split(|&byte| byte == b'\n' || byte == 0) {
                if header.add(&text(line))? {
                    return Ok(header);
                }
            }
        } else if start.starts_with(b"#") || start.starts_with("\u{feff}#".as_bytes()) {
            while input.line(&mut bytes).map_err(damaged)? {
                if header.add(text(&bytes).trim_start_matches('\u{feff}'))? {
                    return Ok(header);
                }
            }
        }
        Err(no_header())
    }

    /// The number under which BCF refers to an INFO or FORMAT key.
    pub fn key(&self, name: &str) -> Option<u32> {
        self.keys.get(name).copied()
    }

    /// Returns whether this was the last line.
    fn add(&mut self, line: &str) -> Result<bool> {
        if line.starts_with("#CHROM\t") {
            self.samples = samples(line);
            return Ok(true);
        }
        if !(line.is_empty() || line.starts_with('#')) {
            return Err(no_header());
        }
        self.is_from_plink |= line.starts_with("##source=PLINK");
        let Some((kind, rest)) = line.split_once("=<") else { return Ok(false) };
        // What stands between quotes is free text.
        let plain: String = rest.trim_end_matches('>').split('"').step_by(2).collect();
        let value = |key: &str| plain.split(',').find_map(|pair| pair.trim().strip_prefix(key));
        let Some(id) = value("ID=") else { return Ok(false) };
        let number = value("IDX=").and_then(|number| number.parse().ok());
        match kind {
            "##contig" => {
                self.contigs.insert(number.unwrap_or(self.contigs.len() as u32), id.into());
            }
            "##FILTER" | "##INFO" | "##FORMAT" => {
                let next = self.keys.len() as u32;
                self.keys.entry(id.into()).or_insert(number.unwrap_or(next));
                self.ds_has_ref |= (kind, id, value("Number=")) == ("##FORMAT", "DS", Some("R"));
            }
            _ => {}
        }
        Ok(false)
    }
}

/// Those of a #CHROM line.
pub fn samples(line: &str) -> Vec<String> {
    line.split('\t').skip(9).map(|name| name.trim().into()).collect()
}

fn no_header() -> Error {
    Error::Input(
        "is no VCF or BCF, or is cut short: it must begin with ##fileformat, and have a #CHROM \
         line separated by tabs"
            .into(),
    )
}
