//! A block-diagonal matrix over the samples, with one block for each family.

use ndarray::{Array2, ArrayView2, Axis, Zip, aview1};

use super::products::{Rows, products};
use crate::numeric::error::Result;
use crate::numeric::parallel::Context;

const ROWS_PER_TASK: usize = 128;
/// From this size a block is worth the vector instructions.
const LARGE: usize = 24;

/// Samples in no block are left as they are.
pub struct Blocks<'a> {
    /// The samples of each block in turn, and the number in each.
    pub members: &'a [usize],
    pub sizes: &'a [usize],
    /// Each block's square matrix in turn, row by row.
    pub matrices: &'a [f64],
}

/// Multiplies each row by `scales`, sample by sample, and then by the matrix.
pub fn multiply(
    context: Context,
    rows: Rows,
    scales: &[f64],
    blocks: &Blocks,
) -> Result<Array2<f64>> {
    let mut out = Array2::zeros(rows.dim());
    let tasks = out.axis_chunks_iter_mut(Axis(0), ROWS_PER_TASK).enumerate().collect();
    let done = context.map_items(tasks, |(t, mut out)| {
        let first = t * ROWS_PER_TASK;
        let part = rows.part(first..first + out.nrows());
        let scaled = Zip::from(&mut out).and_broadcast(aview1(scales));
        match part {
            Rows::Single(part) => scaled.and(part).for_each(|y, s, &x| *y = s * f64::from(x)),
            Rows::Double(part) => scaled.and(part).for_each(|y, s, x| *y = s * x),
        }
        let (mut members, mut matrices) = (blocks.members, blocks.matrices);
        for &size in blocks.sizes {
            let own = members.split_off(..size).expect("a member for each place");
            let matrix = matrices.split_off(..size * size).expect("a matrix for each block");
            if size < LARGE {
                let values = out.as_slice_mut().expect("row-major");
                small_block(values, scales.len(), own, matrix);
                continue;
            }
            let gathered = Array2::from_shape_fn((out.nrows(), size), |(j, i)| out[[j, own[i]]]);
            let matrix = ArrayView2::from_shape((size, size), matrix).expect("square");
            let image = products(context.serial(), Rows::Double(matrix), &gathered, false)?;
            image.indexed_iter().for_each(|((j, i), &x)| out[[j, own[i]]] = x);
        }
        Ok(())
    })?;
    done.into_iter().collect::<Result<()>>()?;
    Ok(out)
}

fn small_block(rows: &mut [f64], n: usize, members: &[usize], matrix: &[f64]) {
    let mut before = [0.0; LARGE];
    for row in rows.chunks_exact_mut(n) {
        before.iter_mut().zip(members).for_each(|(x, &i)| *x = row[i]);
        for (weights, &i) in matrix.chunks_exact(members.len()).zip(members) {
            row[i] = weights.iter().zip(&before).map(|(w, x)| w * x).sum();
        }
    }
}
