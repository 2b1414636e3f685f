//! Why a recording cannot start or go on.

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Kernel(#[from] perf::Error),
    #[error(transparent)]
    Host(#[from] host::Error),
    #[error(
        "{cause}\n{threads} threads on {cpus} CPUs need ulimit -n {needed}. Only root may raise the \
         hard limit (see limits.conf), and --cgroup and --system-wide need far fewer."
    )]
    TooManyThreads {
        cause: perf::Error,
        threads: usize,
        cpus: usize,
        needed: usize,
    },
    #[error(transparent)]
    Session(#[from] sampledb::Error),
    #[error("--unwind=dwarf is not possible: {0}. Use --unwind=fp.")]
    CannotUnwind(&'static str),
    #[error(
        "--wall-clock is not possible: this kernel writes no records of context switches.\n\
         They came with Linux 4.3 and RHEL 7.3. Here, -g -e CONTEXT_SWITCHES:1 shows where threads \
         wait, but not for how long."
    )]
    NoSwitchRecords,
    #[error("cannot trace system calls: {}.", host::Tracefs::explain_failure(.0))]
    NoTracefs(std::io::Error),
    #[error(
        "cannot trace system calls: this kernel lacks the tracepoints raw_syscalls.\n\
         Trace the C library's functions instead, as in --trace=libc.so.6:read."
    )]
    NoSystemCallTracepoints,
    #[error(
        "--trace is not possible: this kernel cannot give its records the monotonic clock.\n\
         That came with Linux 4.1. Here, -g -e raw_syscalls:sys_enter shows where system calls \
         are made, but not how long they take."
    )]
    NoClockForTracing,
    #[error("cannot start the recorder's threads: {0}\nSee the limits in ulimit -u and ulimit -n.")]
    Threads(std::io::Error),
    #[error("the recorder crashed")]
    Crashed,
    #[error("the recorder has stopped")]
    Stopped,
}

/// Starts one of the recorder's threads.
pub(crate) fn spawn<T: Send + 'static>(
    name: &str,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<std::thread::JoinHandle<T>> {
    let thread = std::thread::Builder::new().name(name.into());
    thread.spawn(work).map_err(Error::Threads)
}
