//! The steps in code that was generated at run time, which are read from its process's memory.

use profile::RuntimeAddr;

use super::Task;
use super::rule::Step;
use super::x86::{self, PAGE, Pages};
use crate::code::MemoryReader;
use crate::{HashMap, Mapping};

/// Code may be replaced, so it is looked at again after so many nanoseconds.
const TRUSTED_FOR: u64 = 1_000_000_000;
const IDLE_CHECKPOINTS: u32 = 16;
const MOST_STEPS: usize = 1 << 17;
const MOST_PAGES: usize = 1024;

#[derive(Debug, Default)]
pub(super) struct GeneratedCode(HashMap<u32, Process>);

#[derive(Debug, Default)]
struct Process {
    /// By the address of the next instruction, and whether it is a caller's.
    steps: HashMap<(u64, bool), KnownStep>,
    /// What was read last. A process is gone by the time that its last samples are unwound.
    pages: HashMap<u64, Vec<u8>>,
    /// Whether it has code in which the frame pointer's register holds anything.
    has_java: bool,
    idle_checkpoints: u32,
}

#[derive(Debug)]
struct KnownStep {
    step: Step,
    /// The code that it begins at, if that could be read.
    code: Option<[u8; 16]>,
    checked: u64,
}

impl GeneratedCode {
    pub fn forget_idle_processes(&mut self) {
        self.0.retain(|_, process| {
            process.idle_checkpoints += 1;
            process.idle_checkpoints < IDLE_CHECKPOINTS && process.steps.len() < MOST_STEPS
        });
    }

    pub fn step_at(
        &mut self,
        task: &Task<'_>,
        mapping: &Mapping,
        pc: u64,
        is_caller: bool,
    ) -> &Step {
        // A 32-bit process has only low addresses, and other instructions.
        let is_x86_64 = cfg!(target_arch = "x86_64") && pc > u32::MAX.into();
        let Some(read) = mapping.code.memory_reader().filter(|_| is_x86_64) else {
            return &Step::FollowChain;
        };
        let process = self.0.entry(task.pid).or_default();
        process.idle_checkpoints = 0;
        let key = (pc, is_caller);
        let is_current = process.steps.get_mut(&key).is_some_and(|known| {
            let is_recent = known.checked.abs_diff(task.time) < TRUSTED_FOR;
            is_recent || known.check(read, task, pc)
        });
        if !is_current {
            let known = process.read_step(read, task, mapping, key);
            process.steps.insert(key, known);
        }
        &process.steps[&key].step
    }
}

impl KnownStep {
    /// Whether the code is the same, as far as can be told.
    fn check(&mut self, read: MemoryReader, task: &Task<'_>, pc: u64) -> bool {
        self.checked = task.time;
        let mut code = [0xcc; 16];
        read(task.pid, RuntimeAddr(pc), &mut code) == 0 || Some(code) == self.code
    }
}

impl Process {
    fn read_step(
        &mut self,
        read: MemoryReader,
        task: &Task<'_>,
        mapping: &Mapping,
        (pc, is_caller): (u64, bool),
    ) -> KnownStep {
        if self.pages.len() > MOST_PAGES {
            self.pages.clear();
        }
        let mut pages = Pages::new(|start, page: &mut [u8]| {
            if task.space.find(RuntimeAddr(start)).is_none() {
                return 0;
            }
            if read(task.pid, RuntimeAddr(start), page) == PAGE as usize {
                self.pages.insert(start, page.to_vec());
                return page.len();
            }
            self.pages.get(&start).map_or(0, |earlier| {
                page.copy_from_slice(earlier);
                page.len()
            })
        });
        let code = pages.bytes(pc);
        let step = match code {
            Some(_) => x86::step_in_generated_code(&mut pages, pc, is_caller, mapping.start.0),
            None if self.has_java => Step::Unknown,
            None => Step::FollowChain,
        };
        self.has_java |= matches!(step, Step::Fixed(frame) if frame.is_java);
        KnownStep {
            step,
            code,
            checked: task.time,
        }
    }
}
