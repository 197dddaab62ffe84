//! The folds in which samples are held out.

pub struct Folds {
    /// The samples of each fold, in order.
    pub members: Vec<Vec<usize>>,
    labels: Vec<usize>,
}

impl Folds {
    /// From each sample's fold, counted from 0.
    pub fn new(labels: Vec<usize>) -> Self {
        let mut members = vec![Vec::new(); labels.iter().max().map_or(0, |last| last + 1)];
        labels.iter().enumerate().for_each(|(i, &fold)| members[fold].push(i));
        Self { members, labels }
    }

    pub fn count(&self) -> usize {
        self.members.len()
    }

    /// The samples that are not in `fold`: all of them, if there is no such fold.
    pub fn outside(&self, fold: usize) -> Vec<usize> {
        (0..self.labels.len()).filter(|&i| self.labels[i] != fold).collect()
    }
}
