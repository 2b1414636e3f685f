//! The call path along which most of a function's change came about.

use super::amounts::Measurer;
use super::runs::RunSamples;
use crate::IndexMap;

/// A call path, outermost first, and the share of a change that it explains.
#[derive(Clone, Debug, PartialEq)]
pub struct CallPath {
    pub functions: Vec<String>,
    pub share: f64,
}

/// A stack that holds the function, and what it adds to the change.
struct Trace {
    /// Innermost first.
    functions: Vec<usize>,
    /// The index of the changed function in `functions`.
    position: usize,
    change: f64,
}

/// The longest path through `function` that explains over half of its `change`, outermost first,
/// with that share. With `inclusive` it also goes on into callees.
pub(super) fn explain(
    sides: [(&Measurer, &RunSamples); 2],
    function: usize,
    change: f64,
    inclusive: bool,
) -> Option<(Vec<usize>, f64)> {
    let mut traces = Vec::new();
    for ((side, samples), sign) in sides.into_iter().zip([-1.0, 1.0]) {
        // Slices divide a stack's samples, which need to be walked only once.
        let mut stacks = IndexMap::default();
        for sample in samples.by_run.values().flatten() {
            let (_, amount) = stacks.entry(sample.stack).or_insert((sample, 0.0));
            *amount += sample.count as f64 * side.step(sample.column);
        }
        for (sample, amount) in stacks.into_values() {
            let reach = if inclusive { usize::MAX } else { 1 };
            if let Some(position) = side
                .functions(sample)
                .take(reach)
                .position(|f| f == function)
            {
                traces.push(Trace {
                    functions: side.functions(sample).collect(),
                    position,
                    change: sign * amount / side.runs.count() as f64 / change,
                });
            }
        }
    }
    let callees = extend(&mut traces, |position, step| position.checked_sub(step));
    let callers = extend(&mut traces, |position, step| Some(position + step));
    let path = Vec::from_iter(callers.into_iter().rev().chain([function]).chain(callees));
    let share: f64 = traces.iter().map(|trace| trace.change).sum();
    (path.len() > 1).then_some((path, share))
}

/// Goes on from the function, a step at a time, while one neighbour explains over half of the
/// change. Only the traces along that way are kept.
fn extend(traces: &mut Vec<Trace>, at: fn(usize, usize) -> Option<usize>) -> Vec<usize> {
    let mut path = Vec::new();
    loop {
        let next = |trace: &Trace| {
            trace
                .functions
                .get(at(trace.position, path.len() + 1)?)
                .copied()
        };
        let mut shares = IndexMap::<usize, f64>::default();
        for trace in traces.iter() {
            if let Some(neighbour) = next(trace) {
                *shares.entry(neighbour).or_default() += trace.change;
            }
        }
        let best = shares.into_iter().max_by(|a, b| a.1.total_cmp(&b.1));
        let Some((neighbour, _)) = best.filter(|&(_, share)| share > 0.5) else {
            return path;
        };
        traces.retain(|trace| next(trace) == Some(neighbour));
        path.push(neighbour);
    }
}
