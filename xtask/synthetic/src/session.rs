//! A session with very many distinct stacks.

use std::path::Path;

use anyhow::Result;
use profile::{
    Context, Event, Frame, Function, Identity, Image, ImageKind, LinkAddr, Offset, Profile, Run,
    StackId,
};

use crate::Dice;

const FUNCTIONS_AN_IMAGE: u64 = 100;
const FUNCTION_SIZE: u64 = 256;

/// Writes a session of `stacks` samples, each with a stack of its own.
pub fn write(dir: &Path, stacks: usize, images: u64) -> Result<()> {
    let mut profile = Profile::default();
    let event = profile.add_event(Event {
        name: "TIMER".into(),
        count: 100_000,
        ..Event::default()
    });
    let image = |number: u64| {
        let identity = Identity::BuildId(number.to_le_bytes().into());
        let mut image = Image::new(format!("/absent/lib{number}.so"), ImageKind::File, identity);
        for start in (0..FUNCTIONS_AN_IMAGE).map(|function| function * FUNCTION_SIZE) {
            let name = format!("_ZN7library9f{number:04}{start:04x}Ev");
            let (start, address) = (Offset(start), LinkAddr(start));
            image.functions.insert(Function {
                start,
                size: FUNCTION_SIZE,
                address,
                name,
            });
        }
        profile.add_image(image)
    };
    let ids: Vec<_> = (0..images).map(image).collect();
    let (mut dice, mut known) = (Dice(1), vec![StackId::ROOT]);
    while known.len() <= stacks {
        let callers = known[dice.below(known.len() as u64) as usize];
        let offset = Offset(dice.below(FUNCTIONS_AN_IMAGE * FUNCTION_SIZE));
        let stack = profile.stacks.push(
            callers,
            Frame {
                image: ids[dice.below(images) as usize],
                offset,
            },
        );
        if Some(&stack) > known.last() {
            known.push(stack);
            profile.add_samples(Context::new(event, ids[0]), stack, 1);
        }
    }
    profile.books.received = profile.total();
    profile.runs.push(Run {
        finished: true,
        ..Run::default()
    });
    sampledb::Claim::new(Some(dir))?
        .begin(false, false, &profile)?
        .finish("operf.log")?;
    Ok(())
}
