//! Which addresses of the listed functions each stack passes, so that the page can cost their lines
//! for any choice of samples.

use analysis::{FunctionId, NamedCode};
use profile::{Frame, StackId};
use serde::Serialize;

use crate::HashMap;

/// A number for each address of a listed function that is on a stack.
pub type AddressIds = HashMap<(FunctionId, Frame), u32>;

/// The profile's stacks, each reduced to its addresses in listed functions. Address stack 0 is empty,
/// and each other one adds an address to an earlier one.
#[derive(Serialize)]
pub struct AddressStacks {
    /// For each address stack, how far before it the one is that it extends.
    parent_distance: Vec<u32>,
    /// For each address stack, the id of its innermost address.
    address: Vec<u32>,
    /// For each stack of the profile, its address stack.
    #[serde(skip)]
    of_stack: Vec<u32>,
}

impl AddressStacks {
    pub fn new(code: &NamedCode, ids: &AddressIds) -> Self {
        let stacks = &code.selection.profile.stacks;
        let mut all = Self {
            parent_distance: vec![0],
            address: vec![0],
            of_stack: vec![0; stacks.id_count()],
        };
        for (stack, callers, frame) in stacks.iter() {
            let mut parent = all.of_stack[callers.index()];
            let functions = code.functions_on(stack).iter();
            for &address in functions.filter_map(|&function| ids.get(&(function, frame))) {
                let next = all.address.len() as u32;
                all.parent_distance.push(next - parent);
                all.address.push(address);
                parent = next;
            }
            all.of_stack[stack.index()] = parent;
        }
        all
    }

    pub fn of(&self, stack: StackId) -> u32 {
        self.of_stack[stack.index()]
    }
}
