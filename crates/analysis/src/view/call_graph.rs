//! The call graph: each function with its direct callers and callees.

use std::cmp::Reverse;
use std::sync::Arc;

use super::order::Order;
use super::row::SymbolRow;
use super::symbol_list::SymbolList;
use crate::counts::sum_by_key;
use crate::{
    ColumnCounts, FunctionId, Group, HashMap, IndexMap, IndexSet, NameId, NamedCode, NamedImage,
    ResolvedFunction,
};

type Key = (FunctionId, NameId);

/// The call graph of one group.
pub struct CallGraph<'a> {
    pub group: &'a Group,
    pub totals: Arc<ColumnCounts>,
    pub entries: Vec<CallGraphEntry<'a>>,
    pub has_several_apps: bool,
}

pub struct CallGraphEntry<'a> {
    pub row: SymbolRow<'a>,
    /// The function's callers, those with the fewest samples first.
    pub callers: Neighbours<'a>,
    /// The function's callees, those with the most samples first. One line is its own time.
    pub callees: Neighbours<'a>,
}

#[derive(Default)]
pub struct Neighbours<'a> {
    /// The sum of all lines, including those that a threshold removed.
    pub totals: ColumnCounts,
    pub lines: Vec<Neighbour<'a>>,
}

pub struct Neighbour<'a> {
    pub function: &'a ResolvedFunction<'a>,
    pub app: &'a NamedImage,
    /// How often the pair of frames was seen, which in a recursion is several times a sample.
    pub counts: ColumnCounts,
    pub is_self: bool,
}

impl<'a> CallGraph<'a> {
    /// Adds the arcs to `list`, which must not be sorted or cut yet. The selection must have arcs.
    pub fn new(
        code: &'a NamedCode<'a>,
        list: SymbolList<'a>,
        threshold: f64,
        order: &Order,
    ) -> Self {
        let arcs = arcs_by_function(code, list.group);
        let ranks = Ranks::new(code, &list.rows, &arcs);
        let entry = |row| CallGraphEntry {
            row,
            callers: Neighbours::default(),
            callees: Neighbours::default(),
        };
        let rows = list.rows.into_iter();
        let mut entries: IndexMap<_, _> = rows.map(|row| (row.key(), entry(row))).collect();
        for ((caller, callee), counts) in arcs {
            for (key, other, is_caller) in [(caller, callee, true), (callee, caller, false)] {
                if !code.function(key.0).is_selected {
                    continue;
                }
                let entry = entries
                    .entry(key)
                    .or_insert_with(|| entry(SymbolRow::new(code, key)));
                let side = if is_caller {
                    &mut entry.callees
                } else {
                    &mut entry.callers
                };
                side.add(&SymbolRow::new(code, other), counts.clone(), false);
            }
        }

        let mut entries: Vec<_> = entries.into_values().collect();
        entries.retain(|entry| entry.row.weight().reaches(threshold, &list.totals));
        for CallGraphEntry {
            row,
            callers,
            callees,
        } in &mut entries
        {
            callees.add(row, row.counts.clone(), true);
            callers
                .lines
                .sort_by_cached_key(|line| (line.counts.get(0), ranks.of(line)));
            (callees.lines).sort_by_cached_key(|line| {
                (Reverse(line.counts.get(0)), line.is_self, ranks.of(line))
            });
            if (callers.lines.iter()).any(|line| line.counts.reaches(threshold, &callers.totals)) {
                callers.apply_threshold(threshold);
            }
            callees.apply_threshold(threshold);
        }
        order.sort(&mut entries, |entry| &entry.row);
        Self {
            group: list.group,
            totals: list.totals,
            entries,
            has_several_apps: list.has_several_apps,
        }
    }
}

impl<'a> Neighbours<'a> {
    fn add(&mut self, row: &SymbolRow<'a>, counts: ColumnCounts, is_self: bool) {
        self.totals.add_all(&counts);
        self.lines.push(Neighbour {
            function: row.function,
            app: row.app,
            counts,
            is_self,
        });
    }

    fn apply_threshold(&mut self, percent: f64) {
        self.lines
            .retain(|line| line.counts.reaches(percent, &self.totals));
    }
}

/// The counts of each (caller, callee), by image path and offset of the caller.
fn arcs_by_function(code: &NamedCode, group: &Group) -> Vec<((Key, Key), ColumnCounts)> {
    let selection = code.selection;
    let mut arcs = Vec::new();
    // A frame is seen once for each sample in it and each call from it, and so are the
    // inlined calls that it stands for.
    for sample in selection.samples_of(group) {
        for pair in code.functions_on(sample.stack).windows(2) {
            arcs.push((
                ((pair[0], sample.app), (pair[1], sample.app)),
                sample.column,
                sample.count,
            ));
        }
    }
    for arc in selection.arcs_of(group) {
        let mut add = |caller, callee| arcs.push(((caller, callee), arc.column, arc.count));
        let [callers, callees] = [arc.caller, arc.callee].map(|frame| code.functions_at(frame));
        let [app, callee_app] = [arc.caller, arc.callee].map(|frame| selection.app_at(arc, frame));
        for pair in callers.windows(2) {
            add((pair[0], app), (pair[1], app));
        }
        if let (Some(&caller), Some(&callee)) = (callers.last(), callees.first()) {
            add((caller, app), (callee, callee_app));
        }
    }
    sum_by_key(arcs.into_iter())
}

/// OProfile orders tied lines by when it first met their image, application and name.
struct Ranks {
    paths: IndexSet<NameId>,
    /// For each function with samples or arcs, the ranks of its image and its name.
    functions: HashMap<FunctionId, (usize, usize)>,
}

impl Ranks {
    fn new(code: &NamedCode, sampled: &[SymbolRow], arcs: &[((Key, Key), ColumnCounts)]) -> Self {
        let (mut paths, mut names) = (IndexSet::default(), IndexSet::default());
        let mut functions = HashMap::default();
        let in_arcs = arcs
            .iter()
            .flat_map(|&((caller, callee), _)| [caller, callee]);
        for (id, app) in sampled.iter().map(SymbolRow::key).chain(in_arcs) {
            functions.entry(id).or_insert_with(|| {
                let ResolvedFunction {
                    image_name, symbol, ..
                } = code.function(id);
                (
                    paths.insert_full(image_name.id).0,
                    names.insert_full(&symbol.name).0,
                )
            });
            paths.insert(app);
        }
        Self { paths, functions }
    }

    fn of(&self, line: &Neighbour) -> [Option<usize>; 3] {
        let (image, name) = self.functions.get(&line.function.id).copied().unzip();
        [image, self.paths.get_index_of(&line.app.id), name]
    }
}
