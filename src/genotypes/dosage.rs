//! Each sample's dosage of each ALT allele, on the diploid scale: DS, else HDS, else GP, else GT.

use super::header::Header;
use super::record::{ABSENT, Cells, Field, MISSING, Record, cell_count, invalid};
use crate::numeric::error::Result;

/// The most that rounding makes of one copy, or of a probability.
const MOST_FOR_ONE: f32 = 1.0125;

/// Holds the buffers that the records of a file share.
#[derive(Default)]
pub struct Decoder {
    calls: Cells<i16>,
    values: Cells<f32>,
    /// Each sample's number of copies; 0 where the record does not show it.
    ploidy: Vec<u8>,
    row: Vec<f32>,
    /// A row for each ALT allele of the last record, with NaN where missing.
    pub dosages: Vec<f32>,
}

impl Decoder {
    /// Returns the most exact field that gave any dosage.
    pub fn decode(&mut self, record: &impl Record, header: &Header) -> Result<Option<Field>> {
        let (n, alts) = (header.samples.len(), record.site().alts.len());
        self.dosages.clear();
        self.dosages.resize(cell_count(n, alts)?, f32::NAN);
        let has_calls = record.has(Field::Gt);
        if has_calls {
            record.calls(&mut self.calls)?;
            let last = self.calls.values.iter().fold(0, |last, &allele| allele.max(last));
            if last as usize > alts {
                return Err(invalid(format!("a call has allele {last}, but ALT has only {alts}")));
            }
        }
        let mut best = None;
        for field in [Field::Ds, Field::Hds, Field::Gp].into_iter().filter(|&x| record.has(x)) {
            if best.is_none() {
                self.find_ploidy(record, n)?;
            }
            record.values(field, &mut self.values)?;
            let left = self.fill(field, alts, header)?;
            if left < self.dosages.len() && best.is_none() {
                best = Some(field);
                if has_calls {
                    self.check_against_calls(field, n)?;
                }
            }
            if left == 0 {
                return Ok(best);
            }
        }
        if !has_calls {
            return Ok(best);
        }
        for (allele, row) in (1..).zip(self.dosages.chunks_exact_mut(n)) {
            if best.is_none() {
                count_allele(&self.calls, allele, row);
            } else {
                self.row.resize(n, 0.0);
                count_allele(&self.calls, allele, &mut self.row);
                fill_gaps(row, &self.row);
            }
        }
        Ok(best.or(Some(Field::Gt)))
    }

    /// From GT, and where that is a lone dot or absent, from the length of HDS or GP.
    fn find_ploidy(&mut self, record: &impl Record, n: usize) -> Result<()> {
        self.ploidy.clear();
        if record.has(Field::Gt) {
            self.ploidy.resize(n, 0);
            each_call(&self.calls, &mut self.ploidy, |call| {
                let copies = ploidy(call);
                copies - u8::from((copies == 1) & (call[0] == MISSING))
            });
        } else {
            self.calls.reset(n, 1, ABSENT)?;
            self.ploidy.resize(n, 0);
        }
        let alleles = record.site().alts.len() + 1;
        for field in [Field::Gp, Field::Hds] {
            if record.has(field) && self.ploidy.contains(&0) {
                record.values(field, &mut self.values)?;
                for (copies, list) in self.ploidy.iter_mut().zip(self.values.samples()) {
                    *copies = match (*copies, field, given(list).len()) {
                        (0, Field::Hds, length) if alleles == 2 => length.min(255) as u8,
                        (0, Field::Gp, length) if length == alleles => 1,
                        (0, Field::Gp, length) if length > alleles => 2,
                        (known, ..) => known,
                    };
                }
            }
        }
        Ok(())
    }

    /// Fills the dosages that are still missing from `values`, and counts those that remain so.
    fn fill(&mut self, field: Field, alts: usize, header: &Header) -> Result<usize> {
        let (n, width) = (self.ploidy.len(), self.values.width);
        let has_ref = header.ds_has_ref && width == alts + 1;
        if field == Field::Ds && width > alts && !has_ref {
            let cause = format!("DS has {width} values for {alts} ALT alleles");
            return Err(invalid(cause + "; if the first is REF's, declare it as Number=R"));
        }
        for alt in 0..alts {
            let lists = self.values.samples().zip(&self.ploidy);
            self.row.clear();
            match field {
                Field::Ds if width >= alts => {
                    match width {
                        1 => self.row.extend_from_slice(&self.values.values),
                        _ => self.row.extend(lists.map(|(x, _)| x[alt + usize::from(has_ref)])),
                    }
                    self.scale_ds(header);
                }
                Field::Hds if alts == 1 => {
                    self.row.extend(lists.map(|(list, &copies)| from_haplotypes(list, copies)));
                }
                Field::Gp => {
                    for (list, &copies) in lists {
                        self.row.push(from_probabilities(given(list), copies, alts, alt + 1)?);
                    }
                }
                _ => {}
            }
            fill_gaps(&mut self.dosages[alt * n..][..n], &self.row);
        }
        Ok(self.dosages.iter().filter(|x| x.is_nan()).count())
    }

    /// Puts the DS in `row` on the diploid scale.
    fn scale_ds(&mut self, header: &Header) {
        if self.ploidy.iter().fold(true, |all, &copies| all & (copies == 2)) {
            return;
        }
        // A lone dot is any missing call to some writers, and a haploid one to others.
        let (mut dot_is_haploid, mut is_doubled) = (header.is_from_plink, false);
        for ((&x, &copies), call) in self.row.iter().zip(&self.ploidy).zip(self.calls.samples()) {
            dot_is_haploid |= copies == 1 || (!x.is_nan() && call == [MISSING; 2]);
            is_doubled |= copies == 1 && x > MOST_FOR_ONE;
        }
        let samples = self.row.iter_mut().zip(&self.ploidy).zip(self.calls.samples());
        for ((x, &copies), call) in samples {
            *x *= match copies {
                0 | 1 if is_doubled => 1.0,
                0 if call[0] == MISSING && dot_is_haploid && *x <= MOST_FOR_ONE => 2.0,
                0 => 1.0,
                _ => 2.0 / f32::from(copies),
            };
        }
    }

    /// A call that is the best guess lies within one copy of its dosage. Where typed calls stand
    /// beside imputed dosages a few do not, so only a quarter of a record's samples is an error.
    fn check_against_calls(&mut self, field: Field, n: usize) -> Result<()> {
        self.row.resize(n, 0.0);
        for (allele, dosages) in (1..).zip(self.dosages.chunks_exact(n)) {
            count_allele(&self.calls, allele, &mut self.row);
            let pairs = || self.row.iter().zip(dosages).map(|(&call, &x)| (call, x));
            let is_far =
                |(call, x): (f32, f32)| (x - call).abs() >= if call == 1.0 { 0.75 } else { 1.0 };
            let far = pairs().filter(|&pair| is_far(pair)).count();
            if far < 3 {
                continue;
            }
            let both: Vec<_> = pairs().filter(|(call, x)| !(call + x).is_nan()).collect();
            // Calls that are all alike are placeholders, and dosages all near 1 say nothing.
            let calls_vary = both.iter().any(|&(call, _)| call != both[0].0);
            if 4 * far > both.len() && calls_vary && both.iter().any(|(_, x)| (x - 1.0).abs() > 0.1)
            {
                return Err(invalid(format!(
                    "{0} contradicts GT in {far} of {1} samples; {0} must count ALT alleles, from \
                     0 to 2. Remove whichever is wrong, as with bcftools annotate -x FORMAT/{0}",
                    field.name(),
                    both.len()
                )));
            }
        }
        Ok(())
    }
}

fn fill_gaps(row: &mut [f32], from: &[f32]) {
    for (x, &other) in row.iter_mut().zip(from) {
        *x = if x.is_nan() { other } else { *x };
    }
}

#[inline(always)]
fn ploidy(call: &[i16]) -> u8 {
    call.iter().fold(0, |count: u8, &allele| count.saturating_add(u8::from(allele != ABSENT)))
}

/// A call is missing if any of its alleles is.
fn count_allele(calls: &Cells<i16>, allele: i16, out: &mut [f32]) {
    let count = |call: &[i16]| {
        let (mut copies, mut all, mut is_missing) = (0, 0, false);
        for &own in call {
            copies += i32::from(own == allele);
            all += i32::from(own != ABSENT);
            is_missing |= own == MISSING;
        }
        if is_missing { f32::NAN } else { (2 * copies) as f32 / all as f32 }
    };
    each_call(calls, out, count);
}

#[inline(always)]
fn each_call<T>(calls: &Cells<i16>, out: &mut [T], of: impl Fn(&[i16]) -> T) {
    // With the length known, the loop is vectorised.
    if calls.width == 2 {
        out.iter_mut().zip(calls.values.as_chunks::<2>().0).for_each(|(x, call)| *x = of(call));
    } else {
        out.iter_mut().zip(calls.samples()).for_each(|(x, call)| *x = of(call));
    }
}

/// A sample's list without its padding.
fn given(list: &[f32]) -> &[f32] {
    &list[..list.iter().rposition(|x| !x.is_nan()).map_or(0, |last| last + 1)]
}

fn from_haplotypes(list: &[f32], copies: u8) -> f32 {
    let list = given(list);
    if list.len() != usize::from(copies) {
        return f32::NAN;
    }
    (2.0 * list.iter().map(|&x| f64::from(x)).sum::<f64>() / f64::from(copies)) as f32
}

/// GP holds probabilities, or up to VCF 4.2 their Phred scores. All zeros is a missing value.
fn from_probabilities(list: &[f32], copies: u8, alts: usize, allele: usize) -> Result<f32> {
    if list.iter().any(|&p| p < 0.0) {
        return Err(invalid("GP is negative; it must hold probabilities or their Phred scores"));
    }
    let is_phred = list.iter().any(|&p| p > MOST_FOR_ONE);
    let (mut total, mut sum) = (0.0, 0.0);
    let mut add = |score: f32, share: f64| {
        let p = if is_phred { 10f64.powf(f64::from(score) / -10.0) } else { score.into() };
        (total, sum) = (total + p, sum + p * share);
    };
    if list.len() == (alts + 1) * (alts + 2) / 2 && copies <= 2 {
        let genotypes = (0..=alts).flat_map(|b| (0..=b).map(move |a| (a, b)));
        for (&p, (a, b)) in list.iter().zip(genotypes) {
            add(p, f64::from(u8::from(a == allele) + u8::from(b == allele)));
        }
    } else if list.len() == alts + 1 && copies == 1 {
        list.iter().enumerate().for_each(|(a, &p)| add(p, if a == allele { 2.0 } else { 0.0 }));
    } else if list.len() == usize::from(copies) + 1 && alts == 1 && copies > 2 {
        list.iter().zip(0u32..).for_each(|(&p, k)| add(p, f64::from(2 * k) / f64::from(copies)));
    }
    Ok((sum / total) as f32)
}
