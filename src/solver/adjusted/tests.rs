//! The sums over a block against the same products with a dense design.

use ndarray::{Array1, Axis};

use super::block::Block;
use super::*;
use crate::numeric::vectors::noise;

fn random(rows: usize, columns: usize) -> Array2<f64> {
    Array2::from_shape_fn((rows, columns), |(i, j)| noise(i * columns + j + rows))
}

fn assert_close(a: &Array2<f64>, b: &Array2<f64>) {
    assert!((a - b).abs().sum() < 1e-9, "{a} against {b}");
}

/// Derivative `k` of every B-spline, as rows.
fn dense(block: &Block, k: usize) -> Array2<f64> {
    let unit = |at| Array2::from_shape_fn((block.width(), 2), |entry| f64::from(entry == (at, 1)));
    let entry = |(at, i)| sums::curves(block, &unit(at), true)[[2 * k + 1, i]];
    Array2::from_shape_fn((block.width(), block.samples.len()), entry)
}

#[test]
fn derivatives_and_products_match_the_dense_design() {
    crate::numeric::simd::on_every_instruction_set(|| [1, 2].into_iter().for_each(check));
}

fn check(d: usize) {
    let indices = 5.0 * random(d, 25);
    let knots = Knots::spanning(&indices, 3);
    let (basis, here) = (SplineBasis::new(&knots).unwrap(), Block::new(&knots, &indices, 0..25));
    let (design, weights) = (dense(&here, 0), Array1::linspace(-1.0, 2.0, 25));
    let (weighted, list) = (&design * &weights, weights.to_vec());
    assert!((design.sum_axis(Axis(0)) - 1.0).abs().sum() < 1e-10);
    assert_close(&sums::project(&here, &list), &weighted.sum_axis(Axis(1)).insert_axis(Axis(0)));

    let modes = basis.modes.vectors.t().dot(&design);
    let gram = basis.reduce(&sums::gram(&here, &list));
    assert_close(&gram, &(&modes * &weights).dot(&modes.t()));
    let expected = (gram.dot(&modes) * &modes).sum_axis(Axis(0));
    assert!(
        (Array1::from(sums::quadratic(&here, &basis.band(&gram))) - expected).abs().sum() < 1e-9
    );

    let (splines, x) = (random(here.width(), 16), random(25, 16));
    let mut out = x.clone();
    sums::add_values(&here, &splines, &list, &mut out);
    assert_close(&out, &(weighted.t().dot(&splines) + &x));
    let splines = random(here.width(), 2);
    assert_close(&sums::curves(&here, &splines, false), &splines.t().dot(&design));

    for a in 0..d {
        let expected = (&weighted + dense(&here, 1 + a) * weights.pow2()).dot(&x);
        assert_close(&sums::project_rows(&here, &list, &weights.pow2().to_vec(), a, &x), &expected);
        let mut nudged = indices.clone();
        nudged.row_mut(a).mapv_inplace(|v| v + 1e-7);
        let there = Block::new(&knots, &nudged, 0..25);
        let seconds = (0..d).map(|b| (1 + b, 1 + d + a + b));
        for (low, high) in seconds.chain([(0, 1 + a)]) {
            let slope = (dense(&there, low) - dense(&here, low)) / 1e-7;
            assert!((slope - dense(&here, high)).iter().all(|x| x.abs() < 1e-5));
        }
    }
}
