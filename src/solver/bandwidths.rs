//! A search for the best bandwidths, one at a time, in steps of a fixed ratio.

use crate::numeric::error::Result;
use crate::numeric::parallel::Context;

pub struct BandwidthGrid {
    pub start: Vec<f64>,
    pub ratio: f64,
    pub lowest: f64,
    pub highest: f64,
}

pub struct Best {
    /// Refined between steps by a parabola.
    pub bandwidths: Vec<f64>,
    /// On the best step.
    pub value: f64,
    /// The bandwidths of each step tried, and then its value.
    pub tried: Vec<Vec<f64>>,
}

impl BandwidthGrid {
    pub fn search(
        &self,
        value: impl Fn(&[f64]) -> Result<f64> + Sync,
        context: Context,
    ) -> Result<Best> {
        let axes = self.start.len();
        let bandwidths = |steps: &[i32]| -> Vec<f64> {
            self.start.iter().zip(steps).map(|(b, &k)| b * self.ratio.powi(k)).collect()
        };
        let mut steps = vec![0; axes];
        let mut known = vec![(steps.clone(), value(&self.start)?)];
        let mut best = known[0].1;
        let mut offsets = vec![0.0; axes];
        let (mut axis, mut settled) = (0, 0);
        while settled < axes {
            let sides = [-1, 1].map(|step| {
                let mut side = steps.clone();
                side[axis] += step;
                side
            });
            let look = |k: usize| {
                let (side, bandwidths) = (&sides[k], bandwidths(&sides[k]));
                let allowed = [bandwidths[axis] >= self.lowest, bandwidths[axis] <= self.highest];
                match known.iter().find(|(steps, _)| steps == side) {
                    Some((_, value)) => Ok(*value),
                    None if allowed[k] => value(&bandwidths),
                    None => Ok(f64::NEG_INFINITY),
                }
            };
            let (below, above) = context.join(|| look(0), || look(1));
            let (below, above) = (below?, above?);
            known.extend(sides.iter().cloned().zip([below, above]));
            // A smaller gain may be rounding, on the plateau that tied values give.
            if below.max(above) > best + 1e-4 * (1.0 + best.abs()) {
                steps[axis] += if above > below { 1 } else { -1 };
                (best, settled) = (below.max(above), 0);
                continue;
            }
            let curvature = 2.0 * best - below - above;
            let curved = curvature.is_finite() && curvature > 1e-3 * (1.0 + best.abs());
            offsets[axis] = if curved { 0.5 * (above - below) / curvature } else { 0.0 };
            (axis, settled) = ((axis + 1) % axes, settled + 1);
        }
        let refine = |(b, offset): (f64, f64)| b * self.ratio.powf(offset);
        known.retain(|(_, value)| value.is_finite());
        known.sort_by(|a, b| a.0.cmp(&b.0));
        known.dedup_by(|a, b| a.0 == b.0);
        let row = |(steps, value): &(Vec<i32>, f64)| [bandwidths(steps), vec![*value]].concat();
        Ok(Best {
            bandwidths: bandwidths(&steps).into_iter().zip(offsets).map(refine).collect(),
            value: best,
            tried: known.iter().map(row).collect(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_a_peak_and_stops_at_the_edge() {
        let grid = BandwidthGrid { start: vec![1.0, 1.0], ratio: 2.0, lowest: 0.01, highest: 5.0 };
        let value = |b: &[f64]| Ok(b[1].ln() - (b[0] / 0.09).ln().powi(2));
        let best = grid.search(value, Context::SERIAL).unwrap().bandwidths;
        assert!((best[0] - 0.09).abs() < 1e-12);
        assert_eq!(best[1], 4.0);
    }
}
