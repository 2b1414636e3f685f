//! The profile's stacks as a tree of functions, in which all calls from one function to another
//! are one.

use std::ops::Range;

use profile::{Image, StackId, is_own_code};

use super::plumbing::{Service, starts_threads};
use crate::{FunctionId, HashMap, NamedCode, ResolvedFunction, preorder};

/// An index into [`CallTree::nodes`]. A node's id is greater than its parent's.
pub(super) type NodeId = u32;

pub(super) const ROOT: NodeId = 0;

#[derive(Clone, Copy, Default)]
pub(super) struct Node {
    pub parent: NodeId,
    /// The two empty stacks have none.
    pub function: Option<FunctionId>,
    pub is_own: bool,
    /// The node that stands for this one in a finding: the innermost in the program's own code or,
    /// failing that, in user space.
    pub place: NodeId,
    pub service: Option<Service>,
    /// Whether this function and all its callers only start a thread.
    pub is_start: bool,
    /// The function that its thread was started for.
    pub entry: NodeId,
}

pub(super) struct CallTree<'a> {
    pub code: &'a NamedCode<'a>,
    pub nodes: Vec<Node>,
    ranges: Vec<Range<u32>>,
    of_stack: Vec<NodeId>,
}

/// What a function's name and image tell.
#[derive(Clone, Copy)]
struct Traits {
    is_own: bool,
    is_kernel: bool,
    starts_threads: bool,
    service: Option<Service>,
}

impl<'a> CallTree<'a> {
    /// Reading the clock is a service of its own only if the host `has_slow_clock`.
    pub fn new(code: &'a NamedCode<'a>, has_slow_clock: bool) -> Self {
        let profile = &code.selection.profile;
        let traits = Vec::from_iter(code.functions.iter().map(|function| {
            let (image, name) = (profile.image(function.image), &*function.symbol.name);
            let service = Service::of(image, name);
            let service = service.filter(|&service| has_slow_clock || service != Service::Clock);
            let is_own = service.is_none() && is_own_code(image, name);
            Traits {
                is_own,
                is_kernel: image.is_kernel(),
                starts_threads: !is_own && starts_threads(image, name),
                service,
            }
        }));
        let empty = Node {
            is_start: true,
            ..Node::default()
        };
        let (mut nodes, mut of_stack) = (vec![empty; 2], vec![ROOT, 1]);
        let mut children = HashMap::default();
        for (stack, callers, _) in profile.stacks.iter() {
            let parent = of_stack[callers.index()];
            let child = code.functions_on(stack).first().map(|&function| {
                // Stripped functions have one name, and only the places that call them differ.
                let is_unnamed = code.function(function).symbol.is_placeholder;
                let call = profile.stacks.split(callers).filter(|_| is_unnamed);
                let key = (parent, function, call.map(|(_, frame)| frame.offset));
                *children.entry(key).or_insert_with(|| {
                    nodes.push(child(&nodes, parent, function, traits[function.0 as usize]));
                    nodes.len() as NodeId - 1
                })
            });
            of_stack.push(child.unwrap_or(parent));
        }
        let parents = Vec::from_iter(nodes.iter().map(|node| node.parent));
        Self {
            code,
            ranges: preorder::ranges(&parents, 1..parents.len() as u32),
            nodes,
            of_stack,
        }
    }

    pub fn node_of(&self, stack: StackId) -> NodeId {
        self.of_stack[stack.index()]
    }

    /// The positions in preorder of `node`, and of all that it calls.
    pub fn range(&self, node: NodeId) -> &Range<u32> {
        &self.ranges[node as usize]
    }

    pub fn contains(&self, outer: NodeId, inner: NodeId) -> bool {
        self.range(outer).contains(&self.range(inner).start)
    }

    /// `node` and its callers, innermost first.
    pub fn path(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        let path = std::iter::successors(Some(node), |&node| Some(self[node].parent));
        path.take_while(|&node| self[node].function.is_some())
    }

    pub fn function(&self, node: NodeId) -> Option<&ResolvedFunction<'a>> {
        Some(self.code.function(self[node].function?))
    }

    pub fn image(&self, node: NodeId) -> Option<&Image> {
        let profile = &self.code.selection.profile;
        Some(profile.image(self.function(node)?.image))
    }
}

impl std::ops::Index<NodeId> for CallTree<'_> {
    type Output = Node;

    fn index(&self, node: NodeId) -> &Node {
        &self.nodes[node as usize]
    }
}

fn child(nodes: &[Node], parent: NodeId, function: FunctionId, traits: Traits) -> Node {
    let caller = nodes[parent as usize];
    let keeps_place = nodes[caller.place as usize].is_own || traits.is_kernel;
    Node {
        parent,
        function: Some(function),
        is_own: traits.is_own,
        place: match !traits.is_own && keeps_place && caller.place != ROOT {
            true => caller.place,
            false => nodes.len() as NodeId,
        },
        entry: match caller.is_start {
            true => nodes.len() as NodeId,
            false => caller.entry,
        },
        service: match (caller.service, traits.service) {
            (Some(outer), Some(inner)) => Some(outer.calling(inner)),
            (outer, inner) => outer.or(inner),
        },
        // In a stripped program the outermost frame has no name to tell.
        is_start: parent == ROOT || caller.is_start && traits.starts_threads,
    }
}
