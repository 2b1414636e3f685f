//! Which runs of the two sides were recorded next to each other.

use super::observed::Observed;

/// Fewer turns tell too little of the noise.
const FEWEST_TURNS: usize = 3;
/// With more runs than this in the average turn, the sides were recorded in blocks.
const MOST_RUNS_IN_A_TURN: usize = 3;

/// For each turn, the indexes of each side's runs in it. A turn has a run of each side, in either
/// order, and any runs to spare.
pub(super) struct Turns(Vec<[Vec<usize>; 2]>);

impl Turns {
    /// The turns of runs with these `starts`, if the sides took turns.
    pub fn of(starts: [Vec<u64>; 2]) -> Option<Self> {
        let of_side = |side: usize| (starts[side].iter().zip(0..)).map(move |run| (run, side));
        let mut runs = Vec::from_iter(of_side(0).chain(of_side(1)));
        runs.sort_unstable();
        // Sessions without times are only numbered, and alike on both sides.
        if runs.windows(2).any(|pair| pair[0].0.0 == pair[1].0.0) {
            return None;
        }
        let (mut turns, mut open) = (Vec::new(), [Vec::new(), Vec::new()]);
        for &((_, index), side) in &runs {
            open[side].push(index);
            if !open[1 - side].is_empty() {
                turns.push(std::mem::take(&mut open));
            }
        }
        for (last, spare) in turns.last_mut()?.iter_mut().zip(open) {
            last.extend(spare);
        }
        let are_short = runs.len() <= turns.len() * MOST_RUNS_IN_A_TURN;
        (turns.len() >= FEWEST_TURNS && are_short).then_some(Self(turns))
    }

    /// The sides with one amount for each turn.
    pub fn means(&self, sides: &[Observed; 2]) -> [Observed; 2] {
        [0, 1].map(|side| {
            let mean = |turn: &[Vec<usize>; 2]| {
                let amounts = turn[side].iter().map(|&run| sides[side].runs[run]);
                amounts.sum::<f64>() / turn[side].len() as f64
            };
            Observed {
                runs: self.0.iter().map(mean).collect(),
                ..sides[side]
            }
        })
    }
}
