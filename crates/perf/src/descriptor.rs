//! One open event.

use std::ffi::CStr;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};

use host::check;
use perf_event_open_sys::bindings::{PERF_FLAG_PID_CGROUP, perf_event_attr};
use perf_event_open_sys::{ioctls, perf_event_open};

use crate::Error;

/// An event's state, with what the tasks that inherited it have added.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Reading {
    pub count: u64,
    /// Nanoseconds for which it was meant to count, and for which it had a counter.
    pub enabled: u64,
    pub running: u64,
    /// Records that found the ring full; 0 below Linux 6.0. Recent kernels add the
    /// periods that a timer skipped because its interrupt came late.
    pub lost: u64,
    /// The part of `lost` from events that also sample tasks outside the recording.
    pub lost_among_strangers: u64,
}

impl Reading {
    pub fn since(self, earlier: Self) -> Self {
        Self {
            count: self.count.saturating_sub(earlier.count),
            enabled: self.enabled.saturating_sub(earlier.enabled),
            running: self.running.saturating_sub(earlier.running),
            lost: self.lost.saturating_sub(earlier.lost),
            lost_among_strangers: (self.lost_among_strangers)
                .saturating_sub(earlier.lost_among_strangers),
        }
    }
}

impl std::iter::Sum for Reading {
    fn sum<I: Iterator<Item = Self>>(readings: I) -> Self {
        readings.fold(Self::default(), |sum, more| Self {
            count: sum.count + more.count,
            enabled: sum.enabled + more.enabled,
            running: sum.running + more.running,
            lost: sum.lost + more.lost,
            lost_among_strangers: sum.lost_among_strangers + more.lost_among_strangers,
        })
    }
}

#[derive(Debug)]
pub(crate) struct Descriptor(OwnedFd);

impl Descriptor {
    /// Opens an event on one task (0 is the caller) or on all, and on one CPU or on all.
    pub fn open(attr: perf_event_attr, task: Option<u32>, cpu: Option<u32>) -> Result<Self, Error> {
        Self::open_raw(attr, task, cpu).map_err(Error::Open)
    }

    /// Like [`open`](Self::open), in the group of `leader` if there is one. A group's events have
    /// counters at the same times.
    pub fn open_in_group(
        attr: perf_event_attr,
        (task, cpu): (Option<u32>, Option<u32>),
        leader: Option<&Self>,
    ) -> Result<Self, Error> {
        Self::call(attr, (or_all(task), or_all(cpu)), leader, 0).map_err(Error::Open)
    }

    /// Opens an event on one CPU, for the tasks in and below the cgroup with this directory.
    pub fn open_in_cgroup(
        attr: perf_event_attr,
        (cgroup, cpu): (&File, u32),
        leader: Option<&Self>,
    ) -> Result<Self, Error> {
        let place = (cgroup.as_raw_fd(), cpu.cast_signed());
        Self::call(attr, place, leader, PERF_FLAG_PID_CGROUP).map_err(Error::Open)
    }

    pub fn open_raw(
        attr: perf_event_attr,
        task: Option<u32>,
        cpu: Option<u32>,
    ) -> io::Result<Self> {
        Self::call(attr, (or_all(task), or_all(cpu)), None, 0)
    }

    fn call(
        mut attr: perf_event_attr,
        (task, cpu): (i32, i32),
        leader: Option<&Self>,
        flags: u32,
    ) -> io::Result<Self> {
        let group = leader.map_or(-1, |leader| leader.0.as_raw_fd());
        // SAFETY: `attr` is initialised, and as large as its `size` says.
        let fd = check(unsafe { perf_event_open(&mut attr, task, cpu, group, flags.into()) })?;
        // SAFETY: the kernel has just made this descriptor, and nothing else owns it.
        let fd = unsafe { OwnedFd::from_raw_fd(fd) };
        // `PERF_FLAG_FD_CLOEXEC` needs Linux 3.14.
        rustix::io::ioctl_fioclex(&fd)?;
        Ok(Self(fd))
    }

    /// Starts or stops the event, also in the tasks that inherited it.
    pub fn switch(&self, on: bool) -> Result<(), Error> {
        let request = if on { ioctls::ENABLE } else { ioctls::DISABLE };
        // SAFETY: the descriptor is an event, and neither request takes a pointer.
        let status = unsafe { request(self.0.as_raw_fd(), 0) };
        check(status)
            .map(drop)
            .map_err(Error::during("start or stop an event"))
    }

    pub fn write_to(&self, ring: BorrowedFd<'_>) -> Result<(), Error> {
        // SAFETY: both descriptors are events, and the request takes no pointer.
        let status = unsafe { ioctls::SET_OUTPUT(self.0.as_raw_fd(), ring.as_raw_fd()) };
        check(status)
            .map(drop)
            .map_err(Error::during("connect an event to its buffer"))
    }

    /// Confines a tracepoint's event, also in the tasks that inherit it, to the hits that `filter` takes.
    pub fn set_filter(&self, filter: &CStr) -> Result<(), Error> {
        // SAFETY: the descriptor is an event, and the kernel only reads the text, up to its zero.
        let status = unsafe { ioctls::SET_FILTER(self.0.as_raw_fd(), filter.as_ptr().cast_mut()) };
        check(status)
            .map(drop)
            .map_err(Error::during("give a tracepoint its filter"))
    }

    pub fn read(&self) -> Result<Reading, Error> {
        let [count, enabled, running, _, lost] = self.read_words()?;
        Ok(Reading {
            count,
            enabled,
            running,
            lost,
            lost_among_strangers: 0,
        })
    }

    /// The id in a sampling event's records. (`PERF_EVENT_IOC_ID` needs Linux 3.12.)
    pub fn id(&self) -> Result<u64, Error> {
        Ok(self.read_words()?[3])
    }

    /// The fields that the event's `read_format` lacks come last, and stay 0.
    fn read_words(&self) -> Result<[u64; 5], Error> {
        let mut words = [[0; 8]; 5];
        rustix::io::read(&self.0, words.as_flattened_mut())
            .map_err(Error::during("read an event"))?;
        Ok(words.map(u64::from_ne_bytes))
    }
}

fn or_all(id: Option<u32>) -> i32 {
    id.map_or(-1, u32::cast_signed)
}

impl AsFd for Descriptor {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
