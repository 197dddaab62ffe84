//! VCF and BCF files, for Python.

use std::path::PathBuf;
use std::sync::Arc;

use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;

use super::CommonArgs;
use crate::genotypes::reader::{Reader, Region, Strings, Thinning, VariantFile, spans};
use crate::python::run::run;

type Vector<'py, T> = Bound<'py, PyArray1<T>>;

#[derive(IntoPyObject)]
struct StringsRecord<'py> {
    bytes: Vector<'py, u8>,
    ends: Vector<'py, i64>,
}

#[derive(IntoPyObject)]
struct VariantsRecord<'py> {
    chrom: StringsRecord<'py>,
    pos: Vector<'py, i64>,
    variant_id: StringsRecord<'py>,
    #[pyo3(item("ref"))]
    reference: StringsRecord<'py>,
    alt: StringsRecord<'py>,
    first_alt: StringsRecord<'py>,
    info: Vector<'py, f64>,
    field: StringsRecord<'py>,
    has_ploidy: Vector<'py, bool>,
    dosages: Vector<'py, f32>,
}

#[derive(IntoPyObject)]
struct SpanRecord {
    contig: String,
    start: i64,
    end: i64,
}

#[derive(FromPyObject)]
struct RegionArgs {
    start: i64,
    end: i64,
}

#[pyclass(frozen)]
pub struct VcfFile(Arc<VariantFile>);

#[pymethods]
impl VcfFile {
    #[new]
    fn new(py: Python<'_>, path: PathBuf, indexes: Vec<PathBuf>) -> PyResult<Self> {
        run(py, 1, |_| VariantFile::open(path, &indexes)).map(|file| Self(Arc::new(file)))
    }

    fn samples(&self) -> Vec<String> {
        self.0.header.samples.clone()
    }

    fn declared_contigs(&self) -> Vec<String> {
        self.0.header.contigs.values().cloned().collect()
    }

    fn indexed_contigs(&self) -> Option<Vec<String>> {
        Some(self.0.contigs.as_ref()?.iter().map(|contig| contig.name.clone()).collect())
    }

    fn spans(&self, py: Python<'_>) -> PyResult<Vec<SpanRecord>> {
        let spans = run(py, 1, |context| spans(&self.0, context))?.into_iter();
        Ok(spans.map(|(contig, (start, end))| SpanRecord { contig, start, end }).collect())
    }

    /// `region` lies on one of `indexed_contigs`, given by its place; without it, all is read.
    #[pyo3(signature = (columns, info_keys, contig=0, region=None))]
    fn reader(
        &self,
        py: Python<'_>,
        columns: Vec<usize>,
        info_keys: Vec<String>,
        contig: usize,
        region: Option<RegionArgs>,
    ) -> PyResult<VcfReader> {
        let region = region.map(|RegionArgs { start, end }| Region { contig, start, end });
        run(py, 1, |_| Reader::new(self.0.clone(), region, columns, info_keys)).map(VcfReader)
    }
}

#[pyclass]
pub struct VcfReader(Reader);

#[pymethods]
impl VcfReader {
    /// With `common`, the rest of an interval of `width` is passed over after a common variant.
    #[pyo3(signature = (rows, common=None, width=1))]
    fn read<'py>(
        &mut self,
        py: Python<'py>,
        rows: usize,
        common: Option<CommonArgs>,
        width: i64,
    ) -> PyResult<VariantsRecord<'py>> {
        let thinning = common.map(|common| Thinning { width, common: common.into() });
        let found = run(py, 1, |context| self.0.read(context, rows, thinning.as_ref()))?;
        let strings = |Strings { bytes, ends }| StringsRecord {
            bytes: bytes.into_pyarray(py),
            ends: ends.into_pyarray(py),
        };
        Ok(VariantsRecord {
            chrom: strings(found.chrom),
            pos: found.pos.into_pyarray(py),
            variant_id: strings(found.id),
            reference: strings(found.reference),
            alt: strings(found.alt),
            first_alt: strings(found.first_alt),
            info: found.info.into_pyarray(py),
            field: strings(found.field),
            has_ploidy: found.has_ploidy.into_pyarray(py),
            dosages: found.dosages.into_pyarray(py),
        })
    }
}
