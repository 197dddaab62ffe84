//! The operands of a thin product, as pointers.

use ndarray::ArrayRef2;

use crate::numeric::simd::LANES;

pub struct Operands {
    pub out: *mut f64,
    pub out_down: isize,
    pub a: *const f64,
    pub a_down: isize,
    pub a_across: isize,
    pub b: *const f64,
    pub b_down: isize,
    pub depth: usize,
    /// The offsets of the first rows of `a` and `b`.
    pub a_rows: [isize; LANES],
    pub b_rows: [isize; LANES],
    /// Where to prefetch from, relative to the value of `a` in use, for eight steps in turn.
    pub ahead: [isize; LANES],
    /// The same for `b`, if its next values are known.
    pub later: Option<isize>,
}

impl Operands {
    pub fn new(out: &mut ArrayRef2<f64>, a: &ArrayRef2<f64>, b: &ArrayRef2<f64>) -> Self {
        let (a_down, a_across, b_down) = (a.strides()[0], a.strides()[1], b.strides()[0]);
        // Opaque, or the compiler derives each address from the last, in one slow chain.
        let rows = |down| std::hint::black_box(std::array::from_fn(|i| i as isize * down));
        // The next strip of rows, or a later part of each column.
        let ahead = |i| a_down * if a_across == 1 { (LANES + i) as isize } else { 32 };
        Self {
            out_down: out.strides()[0],
            out: out.as_mut_ptr(),
            a: a.as_ptr(),
            a_down,
            a_across,
            b: b.as_ptr(),
            b_down,
            depth: a.ncols(),
            a_rows: rows(a_down),
            b_rows: rows(b_down),
            ahead: std::array::from_fn(ahead),
            later: None,
        }
    }
}

/// Asks for the cache line at `address`, which need not be valid.
#[inline(always)]
pub fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch reads nothing, and never faults.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    let _ = address;
}
