//! Where in the listed functions each stack runs, so that the page can cost their lines for any
//! choice of samples.

use analysis::{FunctionId, SelectedSample};
use profile::Frame;
use serde::Serialize;

use crate::HashMap;
use crate::export::sides::Side;

/// The number of each address in a listed function that is on a stack. Such an address is a place.
pub type Places = HashMap<(FunctionId, Frame), u32>;

/// The stacks, with only their places. Site 0 has none, and each other one adds a place to an
/// earlier site.
#[derive(Serialize)]
pub struct Sites {
    /// For each site, how far before it the one is that it extends.
    back: Vec<u32>,
    place: Vec<u32>,
    /// For each stack of the profile, its site.
    #[serde(skip)]
    of_stack: Vec<u32>,
}

impl Sites {
    pub fn new(side: &Side, places: &Places) -> Self {
        let stacks = &side.code.selection.profile.stacks;
        let mut sites = Self {
            back: vec![0],
            place: vec![0],
            of_stack: vec![0; stacks.id_count()],
        };
        for (stack, callers, frame) in stacks.iter() {
            let mut site = sites.of_stack[callers.index()];
            let functions = side.code.functions_on(stack).iter();
            for &place in functions.filter_map(|&function| places.get(&(function, frame))) {
                let next = sites.place.len() as u32;
                sites.back.push(next - site);
                sites.place.push(place);
                site = next;
            }
            sites.of_stack[stack.index()] = site;
        }
        sites
    }

    /// Twice the site of `sample`, plus one if the sample fell at its last place itself.
    pub fn code_of(&self, side: &Side, places: &Places, sample: &SelectedSample) -> u64 {
        let function = side.code.functions_on(sample.stack).last();
        let is_own = function.is_some_and(|&id| places.contains_key(&(id, sample.leaf)));
        2 * u64::from(self.of_stack[sample.stack.index()]) + u64::from(is_own)
    }
}
