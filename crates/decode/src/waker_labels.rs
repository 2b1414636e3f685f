//! The values of the label `waker`. A value holds a function's name, which is not known until its
//! batch is named, so until then the label holds only a number.

use std::sync::Arc;

use profile::{LabelKey, Profile, StackId, Waker, is_own_code};

use crate::namer::Namer;

/// No other value of a waker begins with this character.
const NUMBERED: char = '\0';

#[derive(Debug)]
struct Unnamed {
    thread_name: Arc<str>,
    pid: u32,
    stack: StackId,
}

#[derive(Debug, Default)]
pub(crate) struct UnnamedWakers(Vec<Unnamed>);

impl UnnamedWakers {
    /// The value that stands for a thread which made a wake-up in the batch's `stack`.
    pub fn add(&mut self, thread_name: Arc<str>, pid: u32, stack: StackId) -> String {
        self.0.push(Unnamed {
            thread_name,
            pid,
            stack,
        });
        format!("{NUMBERED}{}", self.0.len() - 1)
    }

    /// Gives the wakers in `profile` their true values. `stacks` are the batch's, as it has them.
    pub fn name(&self, profile: &mut Profile, stacks: &[StackId], namer: &impl Namer) {
        if self.0.is_empty() {
            return;
        }
        let values = Vec::from_iter(self.0.iter().map(|waker| {
            let mut frames = profile.stacks.frames(stacks[waker.stack.index()]);
            // A function without a name may be the program's own, so no caller takes its place.
            let function = frames.find_map(|frame| {
                let image = profile.image(frame.image);
                let name = image.functions.at(frame.offset).map(|f| f.name.as_str());
                is_own_code(image, name.unwrap_or_default()).then_some(name)
            });
            let function = function.flatten().map(|name| namer.as_printed(name));
            let waker = Waker::Thread {
                name: &waker.thread_name,
                pid: waker.pid,
                function: function.as_deref(),
            };
            Arc::<str>::from(waker.to_string())
        }));
        profile.rename_values(LabelKey::Waker, |value| {
            let number: usize = value.strip_prefix(NUMBERED)?.parse().ok()?;
            values.get(number).cloned()
        });
    }
}
