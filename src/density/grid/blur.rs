//! The blur between spreading and reading: the Gaussian, with both splines divided out.

use std::f64::consts::PI;
use std::sync::LazyLock;

use ndarray::{ArrayViewMut2, Axis};

use super::CELLS_PER_BANDWIDTH;
use crate::numeric::error::Result;
use crate::numeric::parallel::Context;
use crate::numeric::simd::{LANES, Pack, Simd};
use crate::vectorized;

const RADIUS: usize = 8;
const CELLS_PER_TASK: usize = 1 << 14;

/// One side of the blur, by quadrature of its Fourier transform.
static BLUR: LazyLock<[f64; RADIUS + 1]> = LazyLock::new(|| {
    const STEPS: usize = 64;
    let transform = |w: f64| {
        let gaussian = (-0.5 * (CELLS_PER_BANDWIDTH * w).powi(2)).exp();
        CELLS_PER_BANDWIDTH * (2.0 * PI).sqrt() * gaussian / ((w / 2.0).sin() * 2.0 / w).powi(16)
    };
    let frequencies = || (0..STEPS).map(|step| (step as f64 + 0.5) * PI / STEPS as f64);
    std::array::from_fn(|tap| {
        frequencies().map(|w| transform(w) * (w * tap as f64).cos()).sum::<f64>() / STEPS as f64
    })
});

/// Along every axis of a grid, the last of which is whole packs.
pub fn blur(shape: &[f64], values: &mut [f64], context: Context) -> Result<()> {
    let (length, width) = (shape[0] as usize, shape[shape.len() - 1] as usize);
    if shape.len() == 1 {
        along(values, width);
        return Ok(());
    }
    let slab = values.len() / length;
    let tasks = values.chunks_mut(CELLS_PER_TASK.next_multiple_of(slab)).collect();
    context.map_items(tasks, |slabs| {
        along(slabs, width);
        if shape.len() == 3 {
            slabs.chunks_exact_mut(slab).for_each(|plane| down(rows(plane, width)));
        }
    })?;
    let (mut slabs, size) =
        (rows(values, slab), (CELLS_PER_TASK / length + 1).next_multiple_of(LANES));
    context.map_items(slabs.axis_chunks_iter_mut(Axis(1), size).collect(), down).map(drop)
}

pub fn rows(values: &mut [f64], width: usize) -> ArrayViewMut2<'_, f64> {
    ArrayViewMut2::from_shape((values.len() / width, width), values).expect("whole rows")
}

vectorized! {
    /// Blurs each row.
    fn along[simd](values: &mut [f64], width: usize) {
        let (taps, mut padded) = (taps(simd), vec![0.0; width + 2 * RADIUS]);
        for row in values.chunks_exact_mut(width) {
            // The corners of a grid are empty.
            if row.iter().fold(0, |bits, x| bits | x.to_bits()) == 0 {
                continue;
            }
            padded[RADIUS..RADIUS + width].copy_from_slice(row);
            for at in (0..width).step_by(LANES) {
                let window = &padded[at..][..2 * RADIUS + LANES];
                let mut sum = taps[0] * Pack::load(simd, &window[RADIUS..]);
                for k in 1..=RADIUS {
                    let before = Pack::load(simd, &window[RADIUS - k..]);
                    sum = taps[k].mul_add(before + Pack::load(simd, &window[RADIUS + k..]), sum);
                }
                sum.store(&mut row[at..]);
            }
        }
    }
}

vectorized! {
    /// Blurs each column of rows that are whole packs.
    pub fn down[simd](values: ArrayViewMut2<f64>) {
        let (taps, (length, width), mut values) = (taps(simd), values.dim(), values);
        let mut rows: Vec<_> = values.outer_iter_mut().filter_map(|row| row.into_slice()).collect();
        let mut padded = vec![Pack::splat(simd, 0.0); length + 2 * RADIUS];
        for column in (0..width).step_by(LANES) {
            for (nodes, row) in padded[RADIUS..].iter_mut().zip(&rows) {
                *nodes = Pack::load(simd, &row[column..]);
            }
            for (window, row) in padded.windows(2 * RADIUS + 1).zip(&mut rows) {
                let mut sum = taps[0] * window[RADIUS];
                for k in 1..=RADIUS {
                    sum = taps[k].mul_add(window[RADIUS - k] + window[RADIUS + k], sum);
                }
                sum.store(&mut row[column..]);
            }
        }
    }
}

#[inline(always)]
fn taps<S: Simd>(simd: S) -> [Pack<S>; RADIUS + 1] {
    let mut taps = [Pack::splat(simd, 0.0); RADIUS + 1];
    for (tap, &weight) in taps.iter_mut().zip(BLUR.iter()) {
        *tap = Pack::splat(simd, weight);
    }
    taps
}
