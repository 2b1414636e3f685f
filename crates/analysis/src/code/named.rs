//! A selection with the functions of its frames.

use std::ops::Range;
use std::sync::Arc;

use profile::{Frame, ImageId, Offset, StackId};
use rayon::prelude::*;
use symbols::{ImageSymbols, Locator};

use super::function::{FunctionId, ResolvedFunction};
use super::lookup::{ImageLookup, offsets_by_image};
use super::naming::Naming;
use super::registry::FunctionRegistry;
use super::symbol_filter::UnmatchedNames;
use crate::{Group, SampleSelection, SelectedSample};

/// A selection with names for its frames. Every view but the summary starts from one.
pub struct NamedCode<'a> {
    pub selection: &'a SampleSelection,
    /// All functions, ordered by image path and then by offset. Those that were only seen inlined
    /// come last.
    pub functions: Vec<ResolvedFunction<'a>>,
    pub unmatched: UnmatchedNames,
    images: Vec<Option<Arc<ImageSymbols>>>,
    /// For each image, its frames in order, each with its part of `chains`.
    frames: Vec<Vec<(Offset, Range<u32>)>>,
    /// For each stack, the part of `chains` for its innermost frame. This spares a search for each
    /// sample.
    stacks: Vec<Range<u32>>,
    chains: Vec<FunctionId>,
}

impl<'a> NamedCode<'a> {
    pub fn new(selection: &'a SampleSelection, locator: &Locator, naming: &Naming) -> Self {
        let offsets = offsets_by_image(selection, naming.reach);
        let image_count = offsets.len();
        let mut lookups: Vec<_> = (offsets.into_par_iter().enumerate())
            .filter(|(_, offsets)| !offsets.is_empty())
            .map(|(index, offsets)| {
                let image = ImageId(index as u32);
                let recorded = selection.profile.image(image);
                let mut symbols = ImageSymbols::open(recorded, locator, naming.rules);
                if selection.splits_unnamed(image) {
                    symbols = symbols.splitting_unnamed();
                }
                ImageLookup::new(image, symbols, offsets, naming.inline)
            })
            .collect();
        lookups.sort_by_key(|lookup| selection.name_of(lookup.image).id);

        let mut registry = FunctionRegistry::new(selection, naming, &lookups);
        let outermost: Vec<Vec<_>> = (lookups.iter())
            .map(|lookup| {
                registry.start_image();
                lookup
                    .found
                    .iter()
                    .map(|s| registry.add(lookup, s))
                    .collect()
            })
            .collect();
        let (mut images, mut frames) = (vec![None; image_count], vec![Vec::new(); image_count]);
        let mut stacks = vec![0..0; selection.profile.stacks.id_count()];
        let mut chains = Vec::new();
        for (lookup, outermost) in lookups.into_iter().zip(outermost) {
            let (lookup, index) = (&lookup, lookup.image.0 as usize);
            images[index] = Some(lookup.symbols.clone());
            // The line at a frame is one of its innermost function, and says nothing of the others.
            for ((offset, _), inlined) in lookup.frames.iter().zip(&lookup.inlined) {
                if let Some(innermost) = inlined.first() {
                    let id = registry.add_inlined(lookup, innermost, *offset);
                    registry.functions[id.0 as usize].has_line = true;
                }
            }
            frames[index].reserve_exact(lookup.frames.len());
            for (i, (offset, symbol)) in lookup.frames.iter().enumerate() {
                // Without inlined calls, a function's frames share one chain.
                let is_shared =
                    lookup.inlined.is_empty() && chains.last() == Some(&outermost[*symbol]);
                let start = chains.len() as u32 - u32::from(is_shared);
                chains.extend((!is_shared).then_some(outermost[*symbol]));
                for name in lookup.inlined.get(i).into_iter().flatten().rev() {
                    chains.push(registry.add_inlined(lookup, name, *offset));
                }
                frames[index].push((*offset, start..chains.len() as u32));
            }
            for &(stack, frame) in &lookup.stacks {
                stacks[stack.index()] = frames[index][frame as usize].1.clone();
            }
        }
        Self {
            selection,
            unmatched: naming.filter.apply(&mut registry.functions),
            functions: registry.functions,
            images,
            frames,
            stacks,
            chains,
        }
    }

    pub fn function(&self, id: FunctionId) -> &ResolvedFunction<'a> {
        &self.functions[id.0 as usize]
    }

    /// The function that `frame` lies in, then those inlined there, outermost first. There is
    /// none for a frame beyond the [`Reach`](crate::Reach), or outside every symbol under OProfile's rules.
    pub fn functions_at(&self, frame: Frame) -> &[FunctionId] {
        let frames = &self.frames[frame.image.0 as usize];
        match frames.binary_search_by_key(&frame.offset, |&(offset, _)| offset) {
            Ok(at) => self.chain(&frames[at].1),
            Err(_) => &[],
        }
    }

    /// Like [`functions_at`](Self::functions_at), for the innermost frame of `stack`.
    pub fn functions_on(&self, stack: StackId) -> &[FunctionId] {
        self.chain(&self.stacks[stack.index()])
    }

    fn chain(&self, part: &Range<u32>) -> &[FunctionId] {
        &self.chains[part.start as usize..part.end as usize]
    }

    /// The function that a sample of `stack` fell in.
    pub fn innermost(&self, stack: StackId) -> Option<&ResolvedFunction<'a>> {
        Some(self.function(*self.functions_on(stack).last()?))
    }

    /// The samples of `group` that fell in a function which the [`SymbolFilter`](crate::SymbolFilter)
    /// lets through, each with that function.
    pub fn samples_of(
        &self,
        group: &Group,
    ) -> impl Iterator<Item = (&'a SelectedSample, &ResolvedFunction<'a>)> {
        self.selection
            .samples_of(group)
            .iter()
            .filter_map(|sample| {
                let function = self.innermost(sample.stack)?;
                function.is_selected.then_some((sample, function))
            })
    }

    /// The images that were opened.
    pub fn images(&self) -> impl Iterator<Item = (ImageId, &ImageSymbols)> {
        let images = self.images.iter().enumerate();
        images.filter_map(|(index, symbols)| Some((ImageId(index as u32), symbols.as_deref()?)))
    }
}
