//! Finds the frames that need a name, and looks up each distinct one in its image's symbols.

use std::sync::Arc;

use profile::{Frame, ImageId, Offset, StackId};
use symbols::{ImageSymbols, Symbol};

use super::naming::Reach;
use crate::SampleSelection;

/// What one image's symbols say about its frames.
pub(super) struct ImageLookup {
    pub image: ImageId,
    pub symbols: Arc<ImageSymbols>,
    /// The symbols that the frames lie in, in ascending order.
    pub found: Vec<Symbol>,
    /// Each distinct frame's offset, with the index of its symbol in `found`.
    pub frames: Vec<(Offset, usize)>,
    /// For each of `frames`, the functions inlined there, innermost first, if those are wanted.
    pub inlined: Vec<Vec<Arc<str>>>,
    /// Each stack whose innermost frame is in the image, with an index into `frames`.
    pub stacks: Vec<(StackId, u32)>,
}

/// A frame's offset, and the stack that ends in it unless the frame is from an arc.
pub(super) type WantedFrame = (Offset, Option<StackId>);

/// For each image, the frames in it that need a name.
pub(super) fn offsets_by_image(selection: &SampleSelection, reach: Reach) -> Vec<Vec<WantedFrame>> {
    let stacks = &selection.profile.stacks;
    let mut offsets = vec![Vec::new(); selection.profile.images().len()];
    let mut add = |frame: Frame, stack| offsets[frame.image.0 as usize].push((frame.offset, stack));
    let mut is_needed = vec![false; stacks.id_count()];
    for sample in &selection.samples {
        is_needed[sample.stack.index()] = true;
    }
    for (stack, callers, frame) in stacks.iter().rev() {
        if is_needed[stack.index()] {
            is_needed[callers.index()] |= reach == Reach::Stacks;
            add(frame, Some(stack));
        }
    }
    for arc in &selection.arcs {
        add(arc.caller, None);
        add(arc.callee, None);
    }
    offsets
}

impl ImageLookup {
    pub fn new(
        image: ImageId,
        symbols: ImageSymbols,
        mut wanted: Vec<WantedFrame>,
        inline: bool,
    ) -> Self {
        wanted.sort_unstable_by_key(|&(offset, _)| offset);
        let (mut stacks, mut frames) = (
            Vec::with_capacity(wanted.len()),
            Vec::with_capacity(wanted.len()),
        );
        let (mut found, mut inlined) = (Vec::<Symbol>::new(), Vec::new());
        let mut stored = Offset(0)..Offset(0);
        for same in wanted.chunk_by(|a, b| a.0 == b.0) {
            let offset = same[0].0;
            if !stored.contains(&offset) {
                let Some(symbol) = symbols.symbol_at(offset) else {
                    continue;
                };
                stored = symbols.stored_extent(offset);
                let key = |symbol: &Symbol| (symbol.start, symbol.is_placeholder);
                if found.last().map(key) != Some(key(&symbol)) {
                    found.push(symbol);
                }
            }
            stacks.extend(
                same.iter()
                    .filter_map(|&(_, stack)| Some((stack?, frames.len() as u32))),
            );
            inlined.extend(inline.then(|| symbols.inlined_at(offset)));
            frames.push((offset, found.len() - 1));
        }
        Self {
            image,
            symbols: Arc::new(symbols),
            found,
            frames,
            inlined,
            stacks,
        }
    }
}
