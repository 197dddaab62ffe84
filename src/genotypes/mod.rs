//! Reads VCF and BCF files into ALT dosages. This is the only Rust that opens a file.
//!
//! The two formats differ only in how a record is parsed; `dosage` has the rules for both.

mod bcf;
mod dosage;
mod header;
mod index;
mod input;
pub mod reader;
pub mod record;
mod vcf;
