//! The leading factors of a design.
//!
//! A Gram matrix holds small eigenvalues only to the rounding error of the largest. So the factors
//! are found in stages: each takes those near the largest, and projects them out of X for the next.

use ndarray::{Array1, Array2, ArrayRef2, ArrayView2, s};

use super::count::{Count, Goal};
use super::gram::Gram;
use super::krylov::solve;
use crate::design::Design;
use crate::numeric::error::{Error, Result};
use crate::numeric::linalg::{add_product, orthonormalize_in_order, product};
use crate::numeric::parallel::Context;
use crate::numeric::simd::LANES;
use crate::numeric::vectors::beside;

/// The residual, as a share of its eigenvalue, at which a vector is as good as LAPACK's.
const EXACT: f64 = 1e-13;

pub struct Factors {
    /// H, n×q, with H'H/n = I.
    pub factors: Array2<f64>,
    /// X'H/n, p×q.
    pub loadings: Array2<f64>,
    /// The trace of XX'/(np).
    pub total: f64,
    /// Its q largest eigenvalues, followed by estimates of the next few if a rule chose q.
    pub spectrum: Array1<f64>,
    /// The rule's criterion for 1, 2, … factors.
    pub criterion: Array1<f64>,
}

/// The first `q` factors.
pub fn top_factors(design: &Design, q: usize, context: Context) -> Result<Factors> {
    require(q, design, choose_factors(design, Count::UpTo(q), context)?)
}

/// As many factors as `count` says: none if no column varies.
pub fn choose_factors(design: &Design, count: Count, context: Context) -> Result<Factors> {
    search(design, count, Array2::zeros((design.dim().1, 0)).view(), EXACT, context)
}

/// As `top_factors`, from the loadings of a similar design, to a relative residual of `tolerance`.
pub fn refine_factors(
    design: &Design,
    loadings: &ArrayRef2<f64>,
    tolerance: f64,
    context: Context,
) -> Result<Factors> {
    let (q, mut guess) = (loadings.ncols(), loadings.to_owned());
    for mut column in guess.columns_mut() {
        column /= largest(column.iter()).max(f64::MIN_POSITIVE);
    }
    require(q, design, search(design, Count::UpTo(q), guess.view(), tolerance.max(EXACT), context)?)
}

fn require(q: usize, design: &Design, found: Factors) -> Result<Factors> {
    let rank = found.factors.ncols();
    if rank == q {
        return Ok(found);
    }
    let once =
        if design.covariate_count() > 0 { "centred and free of the covariates" } else { "centred" };
    let mend = match rank {
        0 => "it needs a column that varies".into(),
        _ => format!("ask for at most {rank}"),
    };
    Err(Error::Input(format!("n_factors is {q}, but X has rank {rank} once {once}; {mend}")))
}

/// For each factor, ±1: what makes its largest loading positive. Among loadings that are equal in
/// size to six digits, the first decides.
fn signs(loadings: &ArrayRef2<f64>) -> Array1<f64> {
    let sign = |column: ndarray::ArrayView1<f64>| {
        let least = (1.0 - 1e-6) * largest(column.iter());
        column.iter().find(|x| x.abs() >= least).map_or(1.0, |x| x.signum())
    };
    loadings.columns().into_iter().map(sign).collect()
}

/// Applies `signs` to the factors and loadings, and returns them.
pub fn fix_signs(factors: &mut ArrayRef2<f64>, loadings: &mut ArrayRef2<f64>) -> Array1<f64> {
    let signs = signs(loadings);
    for a in [factors, loadings] {
        // Eight rows at a time make a loop that is long enough to be quick.
        let pattern = signs.to_vec().repeat(LANES);
        match a.as_slice_mut().filter(|_| !pattern.is_empty()) {
            Some(values) => values
                .chunks_mut(pattern.len())
                .for_each(|rows| rows.iter_mut().zip(&pattern).for_each(|(x, sign)| *x *= sign)),
            None => *a *= &*signs,
        }
    }
    signs
}

fn largest<'a>(values: impl Iterator<Item = &'a f64>) -> f64 {
    values.fold(0.0, |size, x| if x.abs() > size { x.abs() } else { size })
}

fn search(
    design: &Design,
    count: Count,
    mut guess: ArrayView2<f64>,
    tolerance: f64,
    context: Context,
) -> Result<Factors> {
    let (n, p) = design.dim();
    // Everything below is in units of the largest standard deviation, so no square overflows.
    let unit = largest(design.deviations().iter()).max(f64::MIN_POSITIVE);
    let mut left = design.rescaled(unit.recip());
    let total = n as f64 * left.deviations().pow2().sum();
    // U = H/√n, X'U, the eigenvalues of XX' that are known, and the sum of the others.
    let (mut vectors, mut images) = (Array2::zeros((n, 0)), Array2::zeros((p, 0)));
    let (mut values, mut rest) = (Vec::new(), 0.0);
    let mut exhausted = true;
    while !matches!(count, Count::UpTo(q) if q <= values.len()) {
        let deviations = left.deviations();
        let live = deviations.iter().filter(|&&s| s > 0.0).count();
        let rank = live.min(n.saturating_sub(1 + left.covariate_count()));
        if rank == 0 {
            break;
        }
        let size = largest(deviations.iter());
        let stage = left.rescaled(size.recip());
        let earlier: Vec<_> = values.iter().map(|x| x / size / size).collect();
        let total = n as f64 * (&deviations / size).pow2().sum();
        let goal = Goal { count, dim: (n, p), earlier: &earlier, total, rank, tolerance };
        let found = solve(&mut Gram::new(&stage), p, &goal, guess, context)?;
        let alike = deviations.iter().all(|&s| s == 0.0 || s > 1e-3 * size);
        let (u, image) =
            complete(&stage, found.vectors, &found.values, found.more, alike, context)?;
        let image = orthogonal_to(&images, image * size);
        let exact = image.columns().into_iter().map(|b| b.dot(&b));
        values.extend(exact.chain(found.values[u.ncols()..].iter().map(|x| x * size * size)));
        images = beside(&images, &image);
        if !found.more {
            vectors = if vectors.is_empty() { u } else { beside(&vectors, &u) };
            let unseen = (total - found.values.iter().sum::<f64>()).max(f64::MIN_POSITIVE);
            rest = if found.values.len() < rank { unseen * size * size } else { 0.0 };
            exhausted = false;
            break;
        }
        vectors = beside(&vectors, &u);
        guess.slice_collapse(s![.., u.ncols().min(guess.ncols())..]);
        left = left.without(&u, context)?;
    }
    // Tied eigenvalues may differ in their last digit, either way.
    (1..values.len()).for_each(|k| values[k] = values[k].min(values[k - 1]));
    // A stage before the last may have taken more than the rule turns out to want.
    let q = match exhausted || vectors.ncols() < values.len() {
        true => count.choose(&values, rest, (n, p)).min(vectors.ncols()),
        false => vectors.ncols(),
    };
    let (mut factors, mut loadings) = (leading(vectors, q), leading(images, q));
    factors *= (n as f64).sqrt();
    loadings *= unit / (n as f64).sqrt();
    fix_signs(&mut factors, &mut loadings);
    let restore = |x: f64| x / (n * p) as f64 * unit * unit;
    let spectrum: Array1<f64> = values.into_iter().map(restore).collect();
    let criterion = count.criterion(&spectrum.to_vec(), restore(rest), (n, p)).into();
    Ok(Factors { factors, loadings, total: restore(total), spectrum, criterion })
}

fn leading(a: Array2<f64>, count: usize) -> Array2<f64> {
    if a.ncols() == count && a.is_standard_layout() {
        return a;
    }
    a.slice(s![.., ..count]).as_standard_layout().into_owned()
}

/// U and X'U, from eigenvectors on the smaller side. If they are to be `removed` from X, they must
/// lie in its column space to the last digit. `alike` says that the columns are of like size.
fn complete(
    x: &Design,
    mut vectors: Array2<f64>,
    values: &[f64],
    removed: bool,
    alike: bool,
    context: Context,
) -> Result<(Array2<f64>, Array2<f64>)> {
    if Gram::new(x).on_rows() {
        x.remove_covariates(&mut vectors);
        vectors = orthonormalize_in_order(vectors)?;
        let image = x.transposed_times(&vectors, context)?;
        if !removed {
            return Ok((vectors, image));
        }
        vectors = image;
    }
    let mut u = x.times(&vectors, context)?;
    if removed || x.covariate_count() > 0 {
        x.remove_covariates(&mut u);
    }
    let u = orthonormalize_in_order(u)?;
    if removed || !alike {
        let image = x.transposed_times(&u, context)?;
        return Ok((u, image));
    }
    vectors *= &values[..u.ncols()].iter().map(|x| x.sqrt()).collect::<Array1<_>>();
    for (mut row, &weight) in vectors.rows_mut().into_iter().zip(&x.weight) {
        if weight == 0.0 {
            row.fill(0.0);
        }
    }
    Ok((u, vectors))
}

/// Loadings of different factors are orthogonal. Enforcing it gives the tiny loadings of a large
/// column on a small factor their right values, on which that factor's weights depend.
fn orthogonal_to(earlier: &Array2<f64>, mut loadings: Array2<f64>) -> Array2<f64> {
    if earlier.ncols() > 0 {
        let lengths: Array1<f64> =
            earlier.columns().into_iter().map(|b| b.dot(&b).sqrt()).collect();
        let units = earlier / &lengths;
        for _ in 0..2 {
            let along = product(&units.t(), &loadings);
            add_product(&mut loadings, -1.0, &units, &along);
        }
    }
    loadings
}
