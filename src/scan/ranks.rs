//! Scores of ranks.

use ndarray::{Array1, ArrayRef1};

/// Replaces each value by its score. Entry i of `table` is the score of rank 1 + i/2, so that
/// ties take the score of their mean rank.
pub fn rank_scores(values: &ArrayRef1<f64>, table: &[f64]) -> Array1<f64> {
    let mut order: Vec<(f64, usize)> = values.iter().copied().zip(0..).collect();
    order.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let mut scores = Array1::zeros(values.len());
    let mut first = 0;
    for tie in order.chunk_by(|a, b| a.0 == b.0) {
        for &(_, sample) in tie {
            scores[sample] = table[2 * first + tie.len() - 1];
        }
        first += tie.len();
    }
    scores
}

#[cfg(test)]
mod tests {
    use ndarray::array;

    use super::*;

    #[test]
    fn ties_share_the_score_of_their_mean_rank() {
        let ranks: Vec<f64> = (0..9).map(|i| 1.0 + 0.5 * f64::from(i)).collect();
        let scores = rank_scores(&array![3.0, 0.0, -0.0, 7.0, -1.0], &ranks);
        assert_eq!(scores, array![4.0, 2.5, 2.5, 5.0, 1.0]);
    }
}
