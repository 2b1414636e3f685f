//! Walks an interpreter's sample, and puts the calls of its language among the native frames.

use profile::{Frame, MAX_STACK_DEPTH, RuntimeAddr, StackId};
use runtimes::{NativeFrame, NativeKind};
use unwind::{AddressSpace, Mapping, Task};

use crate::batch::Batch;
use crate::change::InterpreterFrames;
use crate::sample::{Mode, Sample};
use crate::stack::StackWalker;

impl StackWalker {
    /// Finds the [`frames`](Self::frames) of an interpreter's sample, if a read stands for it, and
    /// returns the empty stack that they stand on.
    #[inline]
    pub(crate) fn walk_read(
        &mut self,
        sample: &Sample<'_>,
        space: Option<&AddressSpace>,
        batch: &mut Batch,
    ) -> Option<StackId> {
        if !self.reads.is_interpreter(sample.pid) {
            return None;
        }
        let read = self.reads.standing_for(sample)?;
        let (pid, time) = (sample.pid, sample.time);
        let task = Task {
            pid,
            time,
            space: space?,
        };
        let Some(native) = &read.native else {
            self.frames.clear();
            let leaf = batch
                .kinds
                .frame(task.space.find(sample.ip)?, sample.ip, pid, time);
            let innermost = read
                .frames
                .calls
                .first()
                .map(|call| batch.kinds.source(&call.frame));
            self.frames.extend([leaf].into_iter().chain(innermost));
            return Some(StackId::ROOT);
        };
        let base = self.walk_interpreted(&read.frames, &native.sample(), &task, batch);
        (!self.frames.is_empty()).then_some(base)
    }

    /// Finds the [`frames`](Self::frames) of `sample`, with the calls of `read` among them, and returns
    /// the empty stack that they stand on.
    pub(crate) fn walk_interpreted(
        &mut self,
        read: &InterpreterFrames,
        sample: &Sample<'_>,
        task: &Task<'_>,
        batch: &mut Batch,
    ) -> StackId {
        self.frames.clear();
        let (state, mut sampled) = (sample.user.unwrap_or_default(), Some(sample.ip));
        if sample.mode == Mode::Kernel {
            self.walk_kernel(sample.ip, sample.chain);
            sampled = None;
        }
        let mut user = Vec::new();
        let push = |mapping: &Mapping, address| {
            user.push((
                batch.kinds.frame(mapping, address, task.pid, task.time),
                address,
            ));
            user.len() < MAX_STACK_DEPTH / 2
        };
        self.unwinder.stack_pointers = Some(Vec::new());
        let is_whole = (self.unwinder).unwind(task, &state, &[], sampled, push);
        let pointers = self.unwinder.stack_pointers.take().unwrap_or_default();
        let runners = runners(read, state.stack, &user, &pointers, is_whole);
        let mut calls = runners.into_iter().flatten().zip(&read.calls).peekable();
        for (position, (frame, _)) in user.into_iter().enumerate() {
            self.frames.push(frame);
            while let Some((_, call)) = calls.next_if(|&(runner, _)| runner == position) {
                self.frames.push(batch.kinds.source(&call.frame));
            }
        }
        if is_whole {
            StackId::ROOT
        } else {
            StackId::CUT
        }
    }
}

/// The position among `frames` of the one that runs each of the read's calls. `pointers` has the
/// frames' stack pointers, and `stack` is the copy from the first of them on.
fn runners(
    read: &InterpreterFrames,
    stack: &[u8],
    frames: &[(Frame, RuntimeAddr)],
    pointers: &[u64],
    is_whole: bool,
) -> Option<Vec<usize>> {
    let first = *pointers.first()?;
    let describe = |(position, (_, address)): (usize, &(Frame, RuntimeAddr))| {
        let start = *pointers.get(position)?;
        let end = pointers.get(position + 1).copied().unwrap_or(start);
        let in_copy = |address: u64| address.saturating_sub(first).min(stack.len() as u64) as usize;
        let kind = match &*read.interpreter {
            at if at.evaluator.contains(&address.0) => NativeKind::Evaluator,
            at if at.code.contains(&address.0) => NativeKind::Interpreter,
            _ => NativeKind::Foreign,
        };
        let bytes = stack.get(in_copy(start)..in_copy(end))?;
        Some(NativeFrame { kind, end, bytes })
    };
    let frames: Option<Vec<_>> = frames.iter().enumerate().map(describe).collect();
    runtimes::runners(&read.calls, &frames?, is_whole)
}
