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

/// The stacks of one column. A node takes about 100 bytes, so the exports use a denser table.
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
        let mut samples: Vec<_> = samples.collect();
        samples.sort_by_key(|sample| (sample.column, selection.app_of_stack(sample)));
        let mut trees: Vec<_> = selection.columns.iter().map(|_| Builder::new()).collect();
        let mut paths = TreePaths::new(code);
        for sample in samples {
            let tree = &mut trees[sample.column];
            let child = |parent, label| tree.child(parent as usize, label) as u32;
            let node = paths.node_of(sample, sample.column, child) as usize;
            tree.nodes[node].own = tree.nodes[node].own.saturating_add(sample.count);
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

/// Finds the nodes of samples in trees whose root is node 0, and remembers those of their callers.
pub struct TreePaths<'a> {
    code: &'a NamedCode<'a>,
    /// The tree and the application of the last sample.
    group: Option<(usize, Option<NameId>)>,
    /// How often `group` has changed.
    generation: u32,
    /// For each stack, the last generation that met it, and its node then.
    known: Vec<(u32, u32)>,
    /// A buffer for the stacks between a sample's and the nearest known one.
    unknown: Vec<StackId>,
}

impl<'a> TreePaths<'a> {
    pub fn new(code: &'a NamedCode<'a>) -> Self {
        Self {
            code,
            group: None,
            generation: 0,
            known: vec![(0, 0); code.selection.profile.stacks.id_count()],
            unknown: Vec::new(),
        }
    }

    /// The node of `sample` in the tree numbered `tree`, in which `child` finds or adds the child
    /// of a node. This is quick if the samples of one tree and application come together.
    pub fn node_of(
        &mut self,
        sample: &SelectedSample,
        tree: usize,
        mut child: impl FnMut(u32, NodeLabel) -> u32,
    ) -> u32 {
        let selection = self.code.selection;
        let app = selection.app_of_stack(sample);
        if self.group.replace((tree, app)) != Some((tree, app)) {
            self.generation += 1;
        }
        let mut stack = sample.stack;
        let mut node = loop {
            match (
                self.known[stack.index()],
                selection.profile.stacks.split(stack),
            ) {
                ((generation, node), _) if generation == self.generation => break node,
                (_, Some((callers, _))) => {
                    self.unknown.push(stack);
                    stack = callers;
                }
                (_, None) => {
                    let app = app.map(NodeLabel::Application);
                    let cut = (stack == StackId::CUT).then_some(NodeLabel::Cut);
                    break app.into_iter().chain(cut).fold(0, &mut child);
                }
            }
        };
        while let Some(stack) = self.unknown.pop() {
            for &function in self.code.functions_on(stack) {
                node = child(node, NodeLabel::Function(function));
            }
            self.known[stack.index()] = (self.generation, node);
        }
        node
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
