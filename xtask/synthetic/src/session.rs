//! A session with very many distinct stacks.

use std::path::Path;

use anyhow::Result;
use profile::{
    Context, Frame, Function, Identity, Image, ImageKind, LabelKey, Labels, LinkAddr, Offset,
    Profile, Run, Slice, StackId, Stamp,
};

use crate::{Dice, SECOND, STARTED, timer};

const FUNCTIONS_AN_IMAGE: u64 = 100;
const FUNCTION_SIZE: u64 = 256;
const DURATION: u64 = 20 * SECOND;
const THREADS: usize = 16;

/// Writes a session of `stacks` samples, each with a stack of its own. They are spread evenly
/// over the run and its threads.
pub fn write(dir: &Path, stacks: usize, images: u64) -> Result<()> {
    let mut profile = Profile::default();
    let event = profile.add_event(timer(100_000));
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
    let thread = |number| Labels::default().with(LabelKey::Thread, format!("worker-{number}"));
    let threads = Vec::from_iter((0..THREADS).map(|number| profile.add_labels(&thread(number))));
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
            let number = known.len() - 1;
            let elapsed = DURATION / stacks as u64 * number as u64;
            let stamp = Stamp {
                slice: profile.add_slice(Some(Slice::around(STARTED, elapsed))),
                labels: threads[number % THREADS],
            };
            profile.add_cell(Context::new(event, ids[0]), stack, stamp, 1);
            known.push(stack);
        }
    }
    profile.books.received = profile.total();
    profile.runs.push(Run {
        started: STARTED,
        ended: STARTED + DURATION,
        finished: true,
        ..Run::default()
    });
    sampledb::Claim::new(Some(dir))?
        .begin(
            sampledb::SessionOptions {
                with_tree: false,
                ..sampledb::SessionOptions::default()
            },
            &profile,
        )?
        .complete("operf.log")?;
    Ok(())
}
