//! Where a recorder's records come from.

use std::os::fd::BorrowedFd;

use decode::{CgroupReader, Role};
use host::Thread;
use perf::{Features, Reading, SampleSource, Stacks};
use profile::Notice;

use crate::{Result, RunningProcess};

/// The CPUs on which a new turn begins.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    AllCpus,
    /// Those that have had a record since the last turn. A turn then costs no more on a large
    /// machine than on a small one.
    BusyCpus,
}

/// The buffer that the records of one CPU are written to.
pub trait RingReader: Send {
    fn cpu(&self) -> u32;

    /// A descriptor that becomes readable when the ring should be drained.
    fn wakeup(&self) -> Option<BorrowedFd<'_>>;

    /// Whether the last drain found the ring so full that a sample or a change may not have fitted.
    fn was_full(&self) -> bool;

    /// If records of traced calls may not have fitted before the last drain, the time now.
    fn lacks_calls_until(&self) -> Option<u64> {
        None
    }

    /// Appends all waiting records to `out`, each in one piece.
    fn drain(&mut self, out: &mut Vec<u8>);
}

/// CPUs that have come online, and now have events.
pub struct NewCpus {
    /// A CPU that was online before keeps its ring.
    pub rings: Vec<Box<dyn RingReader>>,
    /// From this [time](RingSource::now) on, none of their records is missing. Their samples are
    /// all later.
    pub since: u64,
}

/// Open events and their rings: the running kernel, or a [replay](crate::replay) of one.
pub trait RingSource: Send + Sync {
    /// What the samples hold of their stacks.
    fn stacks(&self) -> Stacks;

    /// What else the records hold.
    fn features(&self) -> Features;

    /// The number of frames at which a call chain ends.
    fn chain_limit(&self) -> usize;

    /// The ids that samples carry, each with its role.
    fn sources(&self) -> Vec<SampleSource<Role>>;

    /// Whether a thread may be sampled by two sources with one role.
    fn may_overlap(&self) -> bool;

    /// The time on the clock of the records, if their [features](Self::features) name that clock.
    fn now(&self) -> u64 {
        crate::clock::monotonic()
    }

    /// The time in nanoseconds since 1970.
    fn date(&self) -> u64 {
        crate::clock::wall()
    }

    /// The number of CPUs at the start, before the rings have been taken.
    fn cpus(&self) -> usize;

    /// Hands over the rings. It is called once.
    fn take_rings(&mut self) -> Vec<Box<dyn RingReader>>;

    /// Opens the events on CPUs that have come online, if there are any. `known` gives the
    /// processes that have been seen so far.
    fn follow_cpus(&self, known: &dyn Fn() -> Vec<u32>) -> Option<NewCpus>;

    /// Whether [`follow_cpus`](Self::follow_cpus) or [`follow_cgroup`](Self::follow_cgroup) may
    /// ever find something.
    fn may_change_unseen(&self) -> bool {
        true
    }

    /// Opens the events again if the recorded cgroup has been made again, and returns whether it has.
    fn follow_cgroup(&self) -> bool {
        false
    }

    /// What the user should know at the end about what could not be sampled.
    fn warnings(&self) -> Vec<Notice> {
        Vec::new()
    }

    fn resume(&self) -> Result<()>;

    /// Stops sampling. Mappings and tasks are still tracked.
    fn pause(&self) -> Result<()>;

    /// Whether sampling has begun, and is not paused. Stopping it does not change that.
    fn is_sampling(&self) -> bool {
        true
    }

    /// Gives the turn to the stream with `period`, of those that take turns.
    fn take_turn(&self, _period: u64, _reach: Reach) -> Result<()> {
        Ok(())
    }

    /// Takes the stack of one traced call in `period` from now on.
    fn take_stack_turn(&self, _period: u64) -> Result<()> {
        Ok(())
    }

    /// Lets the CPUs on which `processes` may run take the place of the tasks' own events, from the
    /// next turn on.
    fn open_whole_cpus(&self, _processes: &[u32]) -> Result<()> {
        Ok(())
    }

    fn close_whole_cpus(&self) {}

    /// Stops the sources with `role`.
    fn retire(&self, role: Role) -> Result<()>;

    /// Starts the sources of a retired role again.
    fn revive(&self, _role: Role) -> Result<()> {
        Ok(())
    }

    /// Stops sampling and tracking.
    fn stop(&self) -> Result<()>;

    fn read(&self, role: Role) -> Result<Reading>;

    /// The processes that are sampled, as they are now. The `known` ones may have become orphans,
    /// which nothing else ties to the recording.
    fn running(&self, known: &[u32]) -> Vec<RunningProcess>;

    /// The running processes that the events were opened on, unless the events see all.
    fn attached(&self) -> Option<Vec<u32>> {
        None
    }

    fn has_gone(&self, pid: u32) -> bool;

    fn thread(&self, _pid: u32, _tid: u32) -> Option<Thread> {
        None
    }

    /// Whether the records are of this machine's processes, which can be read and given timers.
    fn is_live(&self) -> bool {
        false
    }

    /// `None` leaves samples without cgroups.
    fn cgroup_reader(&self) -> Option<Box<dyn CgroupReader>> {
        None
    }
}
