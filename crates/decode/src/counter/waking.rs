//! Tells a thread's clock who is waking the thread.

use profile::{Interrupt, Labels};

use super::attribution::Attributor;
use crate::change::{ThreadId, WakingBy};
use crate::tasks::App;
use crate::wall_clock::{Culprit, Ending, HeldStack, ThreadClocks};

/// Whether the processes `pids` run one program.
fn are_kin(pids: [u32; 2], attributor: &Attributor) -> bool {
    let program = |pid| match &attributor.tasks.process(pid)?.app {
        App::Program(code) => Some(&code.image()?.path),
        App::Kernel | App::Loading => None,
    };
    pids[0] == pids[1] || program(pids[0]).is_some_and(|path| Some(path) == program(pids[1]))
}

/// Notes that the thread `tid` is being woken at `time`. `stack` is the waker's.
pub(super) fn note(
    (time, tid): (u64, u32),
    by: WakingBy,
    stack: Option<HeldStack>,
    clocks: &mut ThreadClocks,
    attributor: &Attributor,
) {
    let Some(pid) = clocks.process_of(tid) else {
        return;
    };
    let of_interrupt = |interrupt: Interrupt| Ending::new(Culprit::Interrupt(interrupt), false);
    let ending = match by {
        WakingBy::Interrupt(interrupt) => of_interrupt(interrupt),
        WakingBy::Thread(thread) => {
            let name = name_of(thread, clocks, attributor);
            let culprit = Culprit::Thread {
                thread,
                name,
                stack,
            };
            Ending::new(culprit, are_kin([pid, thread.pid], attributor))
        }
    };
    clocks.waking(time, tid, ending);
}

fn name_of(
    thread: ThreadId,
    clocks: &mut ThreadClocks,
    attributor: &Attributor,
) -> std::sync::Arc<str> {
    (attributor.labeler.name_of(thread))
        .or_else(|| clocks.lookups.name_of_stranger(thread))
        .unwrap_or_else(|| Labels::UNKNOWN.into())
}
