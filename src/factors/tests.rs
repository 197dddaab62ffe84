//! The design's products against the same products with an explicit matrix.

use ndarray::{Array2, Axis, ShapeBuilder};

use super::*;
use crate::design::{Data, Design};
use crate::numeric::error::Error;
use crate::numeric::linalg::{orthonormalize, product};
use crate::numeric::parallel::{Context, Threads};
use crate::numeric::vectors::noise;

const SERIAL: Context = Context::SERIAL;

fn random(rows: usize, columns: usize, seed: usize) -> Array2<f64> {
    Array2::from_shape_fn((rows, columns), |(i, j)| noise((seed << 32) + i * columns + j))
}

/// Whole numbers, which every type holds exactly, with three strong factors.
fn example(n: usize, p: usize) -> Array2<f64> {
    (20.0 * product(&random(n, 3, 1), &random(3, p, 2)) + 4.0 * random(n, p, 3) + 9.0).round()
}

fn centred(a: &Array2<f64>) -> Array2<f64> {
    a - &a.mean_axis(Axis(0)).unwrap()
}

fn explicit(x: &Array2<f64>, basis: &Array2<f64>) -> Array2<f64> {
    let x = centred(x) - product(basis, &product(&basis.t(), x));
    &x / &x.std_axis(Axis(0), 0.0)
}

fn assert_close(a: &Array2<f64>, b: &Array2<f64>, tolerance: f64) {
    let size = |a: &Array2<f64>| a.pow2().sum().sqrt();
    assert!(size(&(a - b)) <= tolerance * size(b), "off by {}", size(&(a - b)) / size(b));
}

fn each_storage(x: &Array2<f64>, check: impl Fn(Data)) {
    for by_columns in [false, true] {
        let x = Array2::from_shape_fn(x.dim().set_f(by_columns), |at| x[at]);
        check(Data::F64(x.view()));
        check(Data::F64((&x + 1e9).view()));
        check(Data::F32(x.mapv(|x| x as f32).view()));
        check(Data::I8(x.mapv(|x| x as i8).view()));
    }
}

#[test]
fn products_and_moments_match_the_explicit_matrix() {
    crate::numeric::simd::on_every_instruction_set(check_products);
}

fn check_products() {
    for (n, p) in [(13, 1), (37, 601), (601, 37)] {
        let (x, basis) = (example(n, p), orthonormalize(&centred(&random(n, 2, 4))).unwrap());
        let seen = explicit(&x, &basis);
        let (h, b, first, second) =
            (random(n, 3, 5), random(p, 3, 6), random(n, 2, 7), random(n, 9, 8));
        let u = &seen - product(&h, &b.t());
        each_storage(&x, |data| {
            let design = Design::new(data, "X", basis.view(), true, SERIAL).unwrap();
            assert_close(&design.times(&b, SERIAL).unwrap(), &product(&seen, &b), 1e-12);
            let turned = design.transposed_times(&second, SERIAL).unwrap();
            assert_close(&turned, &product(&seen.t(), &second), 1e-12);
            let (mut gram, side) =
                (Gram::new(&design), if n <= p { seen.view() } else { seen.t() });
            let (v, expected) = (random(5, n.min(p), 9), product(&side, &side.t()));
            assert_close(&gram.times(&v, SERIAL).unwrap(), &product(&v, &expected), 1e-12);
            assert_close(gram.matrix(SERIAL).unwrap(), &expected, 1e-12);
            let (squares, plain) =
                design.residual_moments(&h, &b, &first, &second, SERIAL).unwrap();
            assert_close(&squares, &product(&u.pow2().t(), &first), 1e-12);
            assert_close(&plain, &product(&u.t(), &second), 1e-12);
        });
    }
}

#[test]
fn a_subsample_is_the_design_of_its_rows() {
    let (x, mut covariates) = (example(150, 90), random(150, 2, 4));
    let rows: Vec<_> = (1..150).rev().filter(|i| i % 3 != 0).collect();
    // The second covariate marks a row that the subsample leaves out.
    covariates.column_mut(1).fill(0.0);
    covariates[(0, 1)] = 1.0;
    let basis = orthonormalize(&centred(&covariates)).unwrap();
    let kept = covariates.select(Axis(0), &rows).select(Axis(1), &[0]);
    let seen = explicit(&x.select(Axis(0), &rows), &orthonormalize(&centred(&kept)).unwrap());
    let none = Array2::zeros((rows.len(), 0));
    let plain = Design::new(Data::F64(seen.view()), "X", none.view(), false, SERIAL).unwrap();
    let expected = top_factors(&plain, 3, SERIAL).unwrap();
    each_storage(&x, |data| {
        let design = Design::new(data, "X", basis.view(), true, SERIAL).unwrap();
        let loadings = top_factors(&design, 3, SERIAL).unwrap().loadings;
        let job = |sub: &Design| {
            assert_close(&top_factors(sub, 3, SERIAL)?.factors, &expected.factors, 1e-10);
            refine_factors(sub, &loadings, 1e-4, SERIAL)
        };
        let warm = design.with_subsample(&rows, SERIAL, job).unwrap();
        assert_close(&warm.factors, &expected.factors, 1e-3);
        assert_close(&warm.loadings, &expected.loadings, 1e-3);
    });
}

#[test]
fn an_interrupt_ends_the_search() {
    let (x, none) = (example(200, 300), Array2::zeros((200, 0)));
    let design = Design::new(Data::F64(x.view()), "X", none.view(), false, SERIAL).unwrap();
    let job = |context: Context| {
        while context.check().is_ok() {}
        top_factors(&design, 3, context).map(|_| ())
    };
    assert_eq!(Threads::new(1).unwrap().run(|| true, job), Err(Error::Interrupted));
}
