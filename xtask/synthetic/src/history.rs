//! Profiles that are large in their sessions, their runs or their threads.

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use profile::{
    Context, Frame, Function, Identity, Image, ImageKind, LabelKey, Labels, LinkAddr, Offset,
    Profile, Reading, Run, Slice, StackId, Stamp,
};
use rayon::prelude::*;
use sampledb::file::{ChecksumChain, Encoding};

use crate::{Dice, SECOND, STARTED, timer};

const MINUTE: u64 = 60 * SECOND;
const FUNCTION_SIZE: u64 = 256;
/// A program of 5 MB, about what a compiler runs of its code.
const FUNCTIONS: u64 = 20_000;
const DEPTH: usize = 6;

/// One program's profile in the making.
struct Program {
    profile: Profile,
    context: Context,
}

impl Program {
    fn new() -> Self {
        let mut profile = Profile::default();
        let event = profile.add_event(timer(50_000_000));
        let identity = Identity::BuildId(vec![1]);
        let app = profile.add_image(Image::new("/absent/program", ImageKind::File, identity));
        let context = Context::new(event, app);
        Self { profile, context }
    }

    /// Adds the run of that minute, and returns it.
    fn run(&mut self, minute: u64) -> &mut Run {
        let started = STARTED + minute * MINUTE;
        self.profile.runs.push_mut(Run {
            started,
            ended: started + MINUTE,
            finished: true,
            ..Run::default()
        })
    }

    /// Adds a sample to the last run. `offsets` are its frames, the outermost first.
    fn sample(&mut self, elapsed: u64, thread: u64, offsets: &[u64]) {
        let (profile, image) = (&mut self.profile, self.context.app);
        let stack = offsets.iter().fold(StackId::ROOT, |callers, &offset| {
            if profile.image(image).functions.at(Offset(offset)).is_none() {
                let start = offset - offset % FUNCTION_SIZE;
                let function = Function {
                    start: Offset(start),
                    size: FUNCTION_SIZE,
                    address: LinkAddr(start),
                    name: format!("function_{start:x}"),
                };
                profile.add_function(image, function);
            }
            let offset = Offset(offset);
            profile.stacks.push(callers, Frame { image, offset })
        });
        let origin = profile.runs.last().map_or(0, |run| run.started);
        let labels = Labels::default().with(LabelKey::Thread, format!("worker-{thread}"));
        let stamp = Stamp {
            slice: profile.add_slice(Some(Slice::around(origin, elapsed))),
            labels: profile.add_labels(&labels),
        };
        profile.add_cell(self.context, stack, stamp, 1);
        profile.books.received += 1;
    }

    fn write(&self, file: &Path, encoding: Encoding) -> Result<()> {
        Ok(fs::write(
            file,
            ChecksumChain::start_as(encoding, &self.profile).0,
        )?)
    }
}

/// Writes closed sessions of a minute, as rotation does. No stack comes twice.
pub fn sessions(dir: &Path, sessions: u64, samples: u64) -> Result<()> {
    (0..sessions).into_par_iter().try_for_each(|minute| {
        let (mut program, mut dice) = (Program::new(), Dice(minute));
        let run = program.run(minute);
        run.rotation = Some(Duration::from_nanos(MINUTE));
        let started = run.started;
        for start in (started..run.ended).step_by(SECOND as usize) {
            let (span, amount) = (start..start + SECOND, dice.below(SECOND));
            run.conditions.busy.extend([Reading { span, amount }]);
        }
        for sample in 0..samples {
            let offsets = [(); DEPTH].map(|()| dice.below(FUNCTIONS * FUNCTION_SIZE) / 16 * 16);
            program.sample(MINUTE / samples * sample, dice.below(8), &offsets);
        }
        let name = jiff::Timestamp::from_nanosecond(started.into())?.strftime("%Y%m%dT%H%M%SZ");
        let session = dir.join(format!("samples/{name}"));
        fs::create_dir_all(&session)?;
        program.write(&session.join(sampledb::PROFILE_FILE), Encoding::Packed)
    })
}

/// Writes a profile file with a sample in each of `runs`, and a function for each twenty of them.
pub fn runs(file: &Path, runs: u64) -> Result<()> {
    let mut program = Program::new();
    for minute in 0..runs {
        program.run(minute);
        program.sample(0, 0, &[0, FUNCTION_SIZE * (1 + minute / 20) + minute % 20]);
    }
    program.write(file, Encoding::Plain)
}

/// Writes a profile file of separated `threads`, each of which has a function of its own, and calls
/// some that all share.
pub fn threads(file: &Path, threads: u64) -> Result<()> {
    let (mut program, mut dice) = (Program::new(), Dice(1));
    program.run(0);
    for thread in 0..threads {
        (program.context.tgid, program.context.tid) = (Some(1), Some(1 + thread as u32));
        for _ in 0..10 {
            let functions = [0, 100 + thread, 1 + dice.below(99)];
            let offsets = functions.map(|function| function * FUNCTION_SIZE);
            program.sample(
                dice.below(MINUTE),
                thread,
                &offsets[..2 + dice.below(2) as usize],
            );
        }
    }
    program.write(file, Encoding::Plain)
}
