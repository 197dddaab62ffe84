//! Samples that depend on each other.

use std::cmp::Reverse;
use std::ops::Range;

use ndarray::{Array2, ArrayRef1, ArrayRef2};

use crate::numeric::vectors::add_scaled;

pub struct Groups {
    /// Each sample's group; the numbers have no gaps.
    labels: Vec<usize>,
    /// The samples, group by group, and each group's run of them, the largest first.
    order: Vec<usize>,
    runs: Vec<Range<usize>>,
}

impl Groups {
    /// From small whole numbers, some of which may be unused.
    pub fn new(mut labels: Vec<usize>) -> Self {
        let mut sizes = vec![0; labels.iter().max().map_or(0, |last| last + 1)];
        labels.iter().for_each(|&label| sizes[label] += 1);
        let mut used: Vec<_> = (0..sizes.len()).filter(|&label| sizes[label] > 0).collect();
        used.sort_by_key(|&label| Reverse(sizes[label]));
        let (mut numbers, mut runs, mut start) = (vec![0; sizes.len()], Vec::new(), 0);
        for label in used {
            numbers[label] = runs.len();
            runs.push(start..start);
            start += sizes[label];
        }
        let mut order = vec![0; labels.len()];
        for (sample, label) in labels.iter_mut().enumerate() {
            *label = numbers[*label];
            order[runs[*label].end] = sample;
            runs[*label].end += 1;
        }
        Self { labels, order, runs }
    }

    pub fn of_rows(&self, rows: &[usize]) -> Self {
        Self::new(rows.iter().map(|&i| self.labels[i]).collect())
    }

    pub fn count(&self) -> usize {
        self.runs.len()
    }

    pub fn labels(&self) -> &[usize] {
        &self.labels
    }

    /// Groups are numbered from the largest to the smallest.
    pub fn members(&self, group: usize) -> &[usize] {
        &self.order[self.runs[group].clone()]
    }

    /// Adds up each group's `rows`, which are contiguous, times their `weights`.
    pub fn row_sums(&self, rows: &Array2<f64>, weights: &ArrayRef1<f64>) -> Array2<f64> {
        let mut sums = Array2::zeros((self.count(), rows.ncols()));
        for ((row, &weight), &group) in rows.outer_iter().zip(weights).zip(&self.labels) {
            let sum = sums.row_mut(group).into_slice().expect("row-major order");
            add_scaled(sum, weight, row.to_slice().expect("row-major order"));
        }
        sums
    }

    /// Adds up each group's columns.
    pub fn sums(&self, values: &ArrayRef2<f64>) -> Array2<f64> {
        let mut sums = Array2::zeros((values.nrows(), self.count()));
        for (mut sums, values) in sums.outer_iter_mut().zip(values.outer_iter()) {
            for (group, sum) in sums.iter_mut().enumerate() {
                *sum = self.members(group).iter().map(|&i| values[i]).sum();
            }
        }
        sums
    }
}
