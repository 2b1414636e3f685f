//! Which runs of the two sides were recorded next to each other.

use super::observed::Observed;
use super::run_amounts::RunAmounts;

/// Fewer turns tell too little of the noise.
const FEWEST_TURNS: usize = 3;
/// With more runs than this in the average turn, the sides were recorded in blocks.
const MOST_RUNS_IN_A_TURN: usize = 3;

/// A turn has a run of each side, in either order, and any runs to spare.
pub(super) struct Turns {
    /// For each turn, how many runs each side has in it.
    sizes: Vec<[usize; 2]>,
    /// For each side, the turn of each run.
    of_run: [Vec<usize>; 2],
}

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
        let (mut sizes, mut open) = (Vec::new(), [0, 0]);
        let mut of_run = starts.each_ref().map(|starts| vec![0; starts.len()]);
        for &((_, index), side) in &runs {
            of_run[side][index] = sizes.len();
            open[side] += 1;
            if open[1 - side] > 0 {
                sizes.push(std::mem::take(&mut open));
            }
        }
        // The runs that are left over go in the last turn.
        let last = sizes.len().checked_sub(1)?;
        (0..2).for_each(|side| sizes[last][side] += open[side]);
        (of_run.iter_mut().flatten()).for_each(|turn| *turn = last.min(*turn));
        let are_short = runs.len() <= sizes.len() * MOST_RUNS_IN_A_TURN;
        (sizes.len() >= FEWEST_TURNS && are_short).then_some(Self { sizes, of_run })
    }

    /// The sides with one amount for each turn.
    pub fn means(&self, sides: &[Observed; 2]) -> [Observed; 2] {
        [0, 1].map(|side| {
            let parts = sides[side].runs.parts().map(|(run, amount)| {
                let turn = self.of_run[side][run];
                (turn, amount / self.sizes[turn][side] as f64)
            });
            Observed {
                runs: RunAmounts::new(self.sizes.len(), parts),
                ..sides[side]
            }
        })
    }
}
