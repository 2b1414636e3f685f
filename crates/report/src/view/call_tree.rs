//! Whole stacks by function, as a tree from the outermost callers down.
//!
//! Building a tree visits each stored frame once for each column and application that sampled
//! it, however many stacks share the frame. Nothing here recurses: stacks can be very deep.

use profile::StackId;

use crate::{FunctionId, HashMap, NameId, NamedCode, SelectedSample};

/// What a node of a call tree stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum NodeLabel {
    /// All of the column's samples.
    Root,
    /// The root's children, unless applications were merged away with `--merge=lib`.
    Application(NameId),
    /// Stands for the missing outer frames of stacks that were cut short.
    Cut,
    Function(FunctionId),
}

#[derive(Clone, Debug)]
pub struct CallTreeNode {
    pub label: NodeLabel,
    /// The parent's index, which is lower than the node's. The root is its own parent.
    pub parent: usize,
    /// The samples whose stacks end here.
    pub own: u64,
    /// The node's own samples, and those of all nodes below it.
    pub total: u64,
    pub children: Vec<usize>,
}

#[derive(Clone, Debug)]
pub struct CallTree {
    /// All nodes, starting with the root.
    pub nodes: Vec<CallTreeNode>,
}

impl CallTree {
    pub const ROOT: usize = 0;

    /// Builds a tree of `samples` for each column. `code` must have been named with
    /// [`Reach::Stacks`](crate::Reach::Stacks).
    pub fn of_samples<'s>(
        code: &NamedCode,
        samples: impl Iterator<Item = &'s SelectedSample>,
    ) -> Vec<Self> {
        let selection = code.selection;
        let stacks = &selection.profile.stacks;
        let group = |s: &SelectedSample| (s.column, Some(s.app).filter(|_| !selection.merge.lib));
        let mut samples: Vec<_> = samples.collect();
        samples.sort_by_key(|sample| group(sample));

        let mut trees: Vec<_> = selection.columns.iter().map(|_| Builder::new()).collect();
        // For each stack, the last group that met it, and its node there.
        let mut known = vec![(0, 0); stacks.id_count()];
        let mut unknown = Vec::new();
        for (samples, stamp) in samples.chunk_by(|a, b| group(a) == group(b)).zip(1usize..) {
            let (column, app) = group(samples[0]);
            let tree = &mut trees[column];
            let top = app.map_or(Self::ROOT, |app| {
                tree.child(Self::ROOT, NodeLabel::Application(app))
            });
            for sample in samples {
                let mut stack = sample.stack;
                let mut node = loop {
                    match (known[stack.index()], stacks.split(stack)) {
                        ((met_by, node), _) if met_by == stamp => break node,
                        (_, Some((callers, _))) => {
                            unknown.push(stack);
                            stack = callers;
                        }
                        _ if stack == StackId::CUT => break tree.child(top, NodeLabel::Cut),
                        _ => break top,
                    }
                };
                while let Some(stack) = unknown.pop() {
                    for &function in code.functions_on(stack) {
                        node = tree.child(node, NodeLabel::Function(function));
                    }
                    known[stack.index()] = (stamp, node);
                }
                tree.nodes[node].own = tree.nodes[node].own.saturating_add(sample.count);
            }
        }
        trees.into_iter().map(Builder::finish).collect()
    }

    /// The outermost calls of each function, with their application and their total. Summed by
    /// function they count each sample once, however deep its recursion.
    pub fn inclusive(&self) -> Vec<(FunctionId, Option<NameId>, u64)> {
        enum Step {
            Enter(usize),
            Leave(FunctionId),
        }
        let mut calls = Vec::new();
        let mut on_stack = crate::HashSet::default();
        let mut app = None;
        let mut steps = vec![Step::Enter(Self::ROOT)];
        while let Some(step) = steps.pop() {
            match step {
                Step::Leave(function) => drop(on_stack.remove(&function)),
                Step::Enter(index) => {
                    let node = &self.nodes[index];
                    match node.label {
                        NodeLabel::Application(entered) => app = Some(entered),
                        NodeLabel::Function(function) if on_stack.insert(function) => {
                            calls.push((function, app, node.total));
                            steps.push(Step::Leave(function));
                        }
                        _ => {}
                    }
                    steps.extend(node.children.iter().map(|&child| Step::Enter(child)));
                }
            }
        }
        calls
    }
}

struct Builder {
    nodes: Vec<CallTreeNode>,
    children: HashMap<(usize, NodeLabel), usize>,
}

impl Builder {
    fn new() -> Self {
        Self {
            nodes: vec![CallTreeNode::new(NodeLabel::Root, CallTree::ROOT)],
            children: HashMap::default(),
        }
    }

    fn child(&mut self, parent: usize, label: NodeLabel) -> usize {
        *self.children.entry((parent, label)).or_insert_with(|| {
            let child = self.nodes.len();
            self.nodes.push(CallTreeNode::new(label, parent));
            self.nodes[parent].children.push(child);
            child
        })
    }

    fn finish(self) -> CallTree {
        let mut nodes = self.nodes;
        for index in (1..nodes.len()).rev() {
            let CallTreeNode {
                parent, own, total, ..
            } = nodes[index];
            nodes[index].total = total.saturating_add(own);
            nodes[parent].total = nodes[parent].total.saturating_add(nodes[index].total);
        }
        CallTree { nodes }
    }
}

impl CallTreeNode {
    fn new(label: NodeLabel, parent: usize) -> Self {
        Self {
            label,
            parent,
            own: 0,
            total: 0,
            children: Vec::new(),
        }
    }
}
