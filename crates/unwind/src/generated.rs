//! The steps in code that was generated at run time, which are read from its process's memory.

use std::collections::hash_map::Entry;

use foldhash::HashMap;
use profile::RuntimeAddr;

use crate::code::MemoryReader;
use crate::java;
use crate::rule::Step;
use crate::space::Mapping;
use crate::task::{Link, Task};
use crate::x86::{self, PAGE, Pages};

/// Code may be replaced, so it is looked at again after this many nanoseconds.
const TRUSTED_FOR: u64 = 1_000_000_000;
const IDLE_CHECKPOINTS: u32 = 16;
const MOST_STEPS: usize = 1 << 17;
const MOST_PAGES: usize = 1024;

#[derive(Debug, Default)]
pub(super) struct GeneratedCode {
    processes: HashMap<u32, Process>,
    /// Rises whenever samples may come that are newer than the pages that have been read.
    pub generation: u64,
    /// The last step that a JVM decided.
    of_jvm: Option<Step>,
}

#[derive(Debug, Default)]
struct Process {
    steps: HashMap<Link, KnownStep>,
    /// The pages that have been read, by their addresses. They are kept because the process is gone
    /// by the time that its last samples are unwound.
    pages: HashMap<u64, KeptPage>,
    /// Whether the process has code in which the frame pointer's register holds anything.
    has_java: bool,
    idle_checkpoints: u32,
}

#[derive(Debug)]
struct KeptPage {
    generation: u64,
    bytes: Vec<u8>,
}

#[derive(Debug)]
struct KnownStep {
    step: Step,
    /// The bytes at the step's address, if they could be read.
    code: Option<[u8; 16]>,
    /// The time of the sample for which those bytes were last compared.
    checked: u64,
}

impl GeneratedCode {
    pub fn forget_idle_processes(&mut self) {
        self.processes.retain(|_, process| {
            process.idle_checkpoints += 1;
            process.idle_checkpoints < IDLE_CHECKPOINTS && process.steps.len() < MOST_STEPS
        });
    }

    pub fn step_at(&mut self, task: &Task<'_>, mapping: &Mapping, link: Link) -> &Step {
        let jvm = mapping.code.jvm_in(task.pid);
        if let Some(step) = jvm.and_then(|jvm| java::step_at(jvm, task, link)) {
            return self.of_jvm.insert(step);
        }
        // A 32-bit process has only low addresses, and other instructions.
        let is_x86_64 = cfg!(target_arch = "x86_64") && link.pc > u32::MAX.into();
        let Some(read) = mapping.code.memory_reader().filter(|_| is_x86_64) else {
            return &Step::FollowChain;
        };
        let process = self.processes.entry(task.pid).or_default();
        process.idle_checkpoints = 0;
        let known = match process.steps.entry(link) {
            Entry::Occupied(known) if known.get().checked.abs_diff(task.time) < TRUSTED_FOR => {
                return &known.into_mut().step;
            }
            stale => stale,
        };
        let mut pages = pages_of(task, read, &mut process.pages, self.generation);
        let code = pages.bytes(link.pc);
        let known = match known {
            Entry::Occupied(known) if code.is_none() || code == known.get().code => {
                known.into_mut()
            }
            _ => {
                let step = match code {
                    Some(_) => x86::step_in_generated_code(&mut pages, link, mapping.start.0),
                    None if process.has_java => Step::Unknown,
                    None => Step::FollowChain,
                };
                process.has_java |= matches!(step, Step::Fixed(frame) if frame.is_java);
                let checked = task.time;
                known
                    .insert_entry(KnownStep {
                        step,
                        code,
                        checked,
                    })
                    .into_mut()
            }
        };
        known.checked = task.time;
        &known.step
    }
}

/// The code of `task`. Each page is read at most once in a `generation`, and `kept`.
fn pages_of<'a>(
    task: &'a Task<'_>,
    read: MemoryReader,
    kept: &'a mut HashMap<u64, KeptPage>,
    generation: u64,
) -> Pages<'a> {
    if kept.len() > MOST_PAGES {
        kept.clear();
    }
    Pages::new(move |start, page: &mut [u8]| {
        if task.space.find(RuntimeAddr(start)).is_none() {
            return 0;
        }
        let is_fresh = kept
            .get(&start)
            .is_some_and(|page| page.generation == generation);
        if !is_fresh && read(task.pid, RuntimeAddr(start), page) == PAGE as usize {
            let bytes = page.to_vec();
            kept.insert(start, KeptPage { generation, bytes });
            return page.len();
        }
        kept.get(&start).map_or(0, |earlier| {
            page.copy_from_slice(&earlier.bytes);
            page.len()
        })
    })
}
