//! Tells rounding from variation.

/// A projection is trusted down to this share of a column's spread, in up to 45,000 rows.
const PROJECTED: f64 = 1e-11;
/// A value that was computed, such as a sum of shares, is off by a few roundings.
const ROUNDINGS: f64 = 4.0;

/// The relative precision of some values: a float32's if they all fit one, as they do after it has
/// been widened. Small whole numbers are taken as exact.
pub fn precision(values: impl Iterator<Item = f64>) -> f64 {
    let mut whole = true;
    for x in values {
        if f64::from(x as f32) != x {
            return f64::EPSILON;
        }
        whole &= x.fract() == 0.0 && x.abs() < f64::from(1 << f32::MANTISSA_DIGITS);
    }
    if whole { f64::EPSILON } else { f32::EPSILON.into() }
}

/// The standard deviation that rounding alone may leave in a column of `n` values, once it is
/// centred and other columns are projected out of it.
pub fn noise(n: usize, precision: f64, mean: f64, spread: f64) -> f64 {
    PROJECTED.max(n as f64 * f64::EPSILON) * spread + ROUNDINGS * precision * (mean.abs() + spread)
}

/// Whether the standard deviation `left` of a column is more than rounding. Its `values` are read
/// only if their precision decides that.
pub fn varies(
    left: f64,
    mean: f64,
    spread: f64,
    values: impl ExactSizeIterator<Item = f64>,
) -> bool {
    let n = values.len();
    let above = |precision| left > noise(n, precision, mean, spread);
    above(f32::EPSILON.into()) || (above(f64::EPSILON) && above(precision(values)))
}
