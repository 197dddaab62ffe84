//! Rules for the number of factors, applied to eigenvalues that are still converging.

/// Factors with eigenvalues under this share of the largest wait for a later stage.
const STAGE_RANGE: f64 = 1e-6;
/// Eigenvalues under this share of the largest are lost in its rounding error.
const VISIBLE_RANGE: f64 = 1e-11;
/// An estimate is reported once its residual is under this share of it. A block that is narrower
/// than `WIDE` passes over more of a crowded spectrum, so it has to reach the second.
const ROUGH: [f64; 2] = [0.1, 0.07];
const WIDE: usize = 16;
/// How many eigenvalues past the chosen ones a rule reports, at least.
const SHOWN: usize = 4;

/// How many factors to take. No rule goes above the rank.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Count {
    UpTo(usize),
    /// The minimum of Bai and Ng's IC2, between 1 and a cap.
    Ic2(usize),
    /// The largest ratio of an eigenvalue to the next, between 1 and a cap.
    Ratio(usize),
    /// The fewest that hold a share of the variance.
    Share(f64),
}

impl Count {
    /// What the rule looks at for 1, 2, … factors, from eigenvalues and the sum of all later ones.
    pub(super) fn criterion(self, values: &[f64], rest: f64, (n, p): (usize, usize)) -> Vec<f64> {
        let mut tails = vec![rest.max(0.0); values.len() + 1];
        for k in (0..values.len()).rev() {
            tails[k] = tails[k + 1] + values[k];
        }
        let (n, p) = (n as f64, p as f64);
        let penalty = (n + p) / (n * p) * n.min(p).ln();
        let counts = 1..=values.len();
        match self {
            Self::UpTo(_) => Vec::new(),
            Self::Ic2(cap) => {
                counts.take(cap).map(|k| tails[k].ln() + k as f64 * penalty).collect()
            }
            Self::Ratio(cap) => {
                let last = (rest == 0.0).then_some(f64::INFINITY);
                values.windows(2).map(|pair| pair[0] / pair[1]).chain(last).take(cap).collect()
            }
            Self::Share(_) => counts.map(|k| 1.0 - tails[k] / tails[0]).collect(),
        }
    }

    /// The rule's choice, or one more than there are values if a share is not reached.
    pub(super) fn choose(self, values: &[f64], rest: f64, dim: (usize, usize)) -> usize {
        let criterion = self.criterion(values, rest, dim);
        let best = |sign: f64| {
            let order =
                |&a: &usize, &b: &usize| (sign * criterion[a]).total_cmp(&(sign * criterion[b]));
            (0..criterion.len()).min_by(order).map_or(1, |k| k + 1)
        };
        match self {
            Self::UpTo(count) => count,
            Self::Ic2(_) => best(1.0),
            Self::Ratio(_) => best(-1.0),
            Self::Share(share) => 1 + criterion.iter().take_while(|&&s| s < share - 1e-12).count(),
        }
    }
}

/// What one stage of the search is for. A stage works on X less the factors of earlier stages.
pub struct Goal<'a> {
    pub count: Count,
    pub dim: (usize, usize),
    /// The eigenvalues of earlier stages, in this stage's units.
    pub earlier: &'a [f64],
    /// The sum of this stage's eigenvalues, and a bound on how many are not zero.
    pub total: f64,
    pub rank: usize,
    /// A vector has converged when its residual is under this share of its eigenvalue.
    pub tolerance: f64,
}

/// What the estimates so far say.
pub struct Verdict {
    /// How many vectors this stage gives, and whether another stage must follow.
    pub take: usize,
    pub more: bool,
    /// How many eigenvalues are good enough to report.
    pub known: usize,
    /// Whether better estimates could not change the choice.
    pub settled: bool,
    /// Whether the answer lies beyond the eigenvalues that were looked at.
    pub too_narrow: bool,
}

impl Goal<'_> {
    /// How many of this stage's eigenvalues can matter; `None` if there is no telling.
    pub fn reach(&self) -> Option<usize> {
        let count = match self.count {
            Count::UpTo(count) => count,
            Count::Ic2(cap) | Count::Ratio(cap) => cap + 1,
            Count::Share(_) => return None,
        };
        Some(count.saturating_sub(self.earlier.len()).clamp(1, self.rank))
    }

    /// How many estimates the next verdict needs, if the last one took `take` vectors.
    pub fn horizon(&self, take: usize, reach: usize) -> usize {
        match self.count {
            // IC2 can tell from the first few that the later ones do not matter.
            Count::Ic2(_) => reach.min(take + 2 * SHOWN),
            _ => reach,
        }
    }

    fn choose(&self, values: &[f64]) -> usize {
        let rest = self.total - values.iter().sum::<f64>();
        let rest = if values.len() == self.rank { 0.0 } else { rest.max(f64::MIN_POSITIVE) };
        self.count.choose(&[self.earlier, values].concat(), rest, self.dim)
    }

    /// Judges Ritz values, which are lower bounds, with their residuals, given that the first
    /// `reach` eigenvalues matter. They come from blocks of `width` vectors.
    pub fn judge(&self, values: &[f64], residuals: &[f64], reach: usize, width: usize) -> Verdict {
        let rough = ROUGH[usize::from(width < WIDE)];
        let (seen, floor) = (values.len().min(reach), VISIBLE_RANGE * values[0]);
        let known = (0..seen).take_while(|&k| residuals[k] <= rough * values[k].max(floor)).count();
        let clear = values[..seen].iter().take_while(|&&x| x > STAGE_RANGE * values[0]).count();
        let lower: Vec<_> = values[..seen].iter().map(|x| x.max(0.5 * floor)).collect();
        let chosen = self.choose(&lower);
        let wanted = chosen.saturating_sub(self.earlier.len()).min(self.rank);
        let hidden = known > 0 && values[known - 1] < floor;
        let is_share = matches!(self.count, Count::Share(_));
        if clear < known && (wanted > clear || (hidden && !is_share)) {
            return Verdict {
                take: clear,
                more: true,
                known: clear,
                settled: true,
                too_narrow: false,
            };
        }
        let known = known.min(values.iter().take_while(|&&x| x >= floor).count());
        // Past the known values, all that can be said is that eigenvalues decrease.
        let bound = |k: usize| lower[k] + residuals[k];
        let upper: Vec<_> = (0..reach).map(|k| bound(k.min(known.max(1) - 1))).collect();
        let exact =
            known == reach && (0..reach).all(|k| residuals[k] <= self.tolerance * values[k]);
        let certain = match self.count {
            Count::UpTo(_) | Count::Share(_) => true,
            Count::Ic2(_) => self.choose(&upper) == chosen,
            Count::Ratio(_) => {
                let all = [self.earlier, &lower].concat();
                let least = all[chosen - 1]
                    / all.get(chosen).map_or(0.0, |_| {
                        chosen
                            .checked_sub(self.earlier.len())
                            .map_or_else(|| all[chosen], |k| upper[k])
                    });
                seen == reach && (1..reach).all(|k| k == wanted || upper[k - 1] / lower[k] < least)
            }
        };
        Verdict {
            take: wanted.min(seen),
            more: false,
            known,
            settled: wanted <= clear && (exact || (certain && known >= reach.min(wanted + SHOWN))),
            too_narrow: is_share && known > 0 && self.choose(&upper) > self.earlier.len() + reach,
        }
    }
}
