//! Names the frames of a HotSpot JVM from its memory.

mod compiled;
mod reader;

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use profile::{Function, NamedFrame, Notice, Offset, RuntimeAddr};
use runtimes::hotspot::{CodeKind, Found, GeneratedCode, HotSpot, Unsupported};
use runtimes::{Runtime, without_functions};
use symbols::jit::JitProcess;

pub(crate) use self::reader::SharedJvm;

/// The user is told if more than one frame in so many lacks its method's name.
const TOLERATED_GAP: u64 = 20;

/// The names of one process, which have all come to nothing unless it is a JVM.
pub(super) struct JavaNames {
    jvm: Arc<SharedJvm>,
    /// By the address of each `GeneratedCode`, which is held so that no other gets that address.
    placed: HashMap<usize, (Arc<GeneratedCode>, Function)>,
    frames: FrameCounts,
}

#[derive(Default)]
struct FrameCounts {
    /// The frames in machine code that was named, and how many of them were in the interpreter.
    named: u64,
    in_interpreter: u64,
    /// The frames of interpreted methods.
    interpreted: u64,
    /// The frames that were left unnamed because the JVM may have replaced their code.
    in_doubt: u64,
}

impl JavaNames {
    pub fn new(jvm: Arc<SharedJvm>) -> Self {
        Self {
            jvm,
            placed: HashMap::new(),
            frames: FrameCounts::default(),
        }
    }

    /// The frame of the code that ran at `address` at `time`. Machine code is put in `process`.
    pub fn name(
        &mut self,
        address: RuntimeAddr,
        time: Option<u64>,
        process: &mut JitProcess,
    ) -> Option<NamedFrame> {
        let (found, is_exact) = self.jvm.with(|jvm| {
            let found = jvm.code_at(address.0, time);
            self.frames.in_doubt += u64::from(found.is_none() && jvm.was_hasty(time));
            Some((found?, jvm.has_exact_positions()))
        })?;
        let code = match found {
            Found::Interpreted(frame) => {
                self.frames.interpreted += 1;
                return Some(frame.named());
            }
            Found::Code(code) => code,
        };
        self.frames.named += 1;
        self.frames.in_interpreter += u64::from(code.kind == CodeKind::Interpreter);
        let (_, function) = match self.placed.entry(Arc::as_ptr(&code).addr()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => {
                // An agent has the same effect as the flag.
                let described = compiled::describe(&code, is_exact || process.has_agent());
                place.insert((code.clone(), process.add(described)?))
            }
        };
        let offset = Offset(function.start.0 + (address.0 - code.start));
        Some((process.image(), offset, Some(function.clone())))
    }

    /// Whether the JVM was replacing its code so fast at `time` that no map can be believed.
    pub fn was_hasty(&self, time: Option<u64>) -> bool {
        self.jvm.with(|jvm| Some(jvm.was_hasty(time))) == Some(true)
    }

    /// Forgets the code that was placed, as its process has.
    pub fn start_over(&mut self) {
        *self = Self::new(self.jvm.clone());
        self.jvm.with(|jvm| {
            jvm.forget_idle_code();
            Some(())
        });
    }

    /// Why many frames lack their methods' names. `is_described` says that the process has a file
    /// that names its code.
    pub fn notice(&self, pid: u32, is_described: bool) -> Option<Notice> {
        let is_many =
            |count: u64| count > TOLERATED_GAP && count * TOLERATED_GAP > self.frames.named;
        let warning = |cause: &dyn std::fmt::Display| {
            Notice::warning(without_functions(HotSpot.language(), pid, cause))
        };
        match self.jvm.failure() {
            // It has ended before it was first looked at.
            Some(Unsupported::Unreadable) => None,
            Some(cause) => (!is_described).then(|| {
                warning(cause).with_cure("Record with operf --java, which loads an agent.")
            }),
            None if is_many(self.frames.in_doubt) => Some(
                warning(&"the JVM freed much of their code before it could be read")
                    .with_cure("Start it with the agent libjvmti_oprofile.so."),
            ),
            None => {
                let are_unnamed =
                    self.frames.interpreted == 0 && is_many(self.frames.in_interpreter);
                are_unnamed.then(|| {
                    Notice::advice(format!(
                        "The interpreted methods of process {pid} show as Interpreter"
                    ))
                    .with_cure("to name them, record with --java, or with stacks that are unwound.")
                })
            }
        }
    }
}
