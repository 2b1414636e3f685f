//! What the page needs, beyond the document, to name a frame in an address or a command. Few frames
//! have any such fact.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::HashMap;
use crate::export::Export;

#[derive(Default, Serialize)]
pub struct FrameFacts {
    /// What text reports call the function on each side, if any differs from the frame's name.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    spellings: Vec<String>,
    /// Where the function starts, if its image has another of that name.
    #[serde(skip_serializing_if = "Option::is_none")]
    offset: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    group: Option<GroupFacts>,
}

#[derive(Serialize)]
struct GroupFacts {
    value: String,
    /// The first and the last second of an interval.
    seconds: Option<[f64; 2]>,
}

pub fn frame_facts(export: &Export) -> BTreeMap<usize, FrameFacts> {
    let frames = &export.frames;
    let identity = |frame: usize| {
        let frame = &frames.list[frame];
        (frame.kind, &*frame.name, frame.image)
    };
    let mut namesakes = HashMap::<_, usize>::default();
    for frame in 0..frames.list.len() {
        *namesakes.entry(identity(frame)).or_default() += 1;
    }
    let functions = export.sides.iter().enumerate().flat_map(|(index, side)| {
        let functions = side.code.functions.iter();
        functions.map(move |function| (frames.of_function(index, function.id), function))
    });
    let renamed = (functions.clone()).filter(|(frame, f)| f.name() != identity(*frame).1);
    let renamed = BTreeSet::from_iter(renamed.map(|(frame, _)| frame));

    let mut all = BTreeMap::<_, FrameFacts>::new();
    for (frame, function) in functions {
        if renamed.contains(&frame) {
            let spellings = &mut all.entry(frame).or_default().spellings;
            spellings.retain(|other| other != function.name());
            spellings.push(function.name().to_owned());
        }
        if namesakes[&identity(frame)] > 1 {
            all.entry(frame).or_default().offset = Some(function.symbol.start.0);
        }
    }
    for group in export.sides.iter().flat_map(|side| &side.groups) {
        if let Some((frame, key)) = group.frame.zip(group.group.key.as_ref()) {
            all.entry(frame).or_default().group = Some(GroupFacts {
                value: key.value.to_string(),
                seconds: key.elapsed().map(super::cells::seconds),
            });
        }
    }
    all
}
