//! What the names of the kernel's, the C library's and the runtimes' functions tell of a stack.
//!
//! No name here is a single program's, and none decides that a thread is idle.

use profile::{Image, ImageKind, Language};

/// Work that is done on a program's behalf.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Service {
    Collector,
    Allocator,
    PageFault,
    Clock,
    SystemCall,
    /// The system calls by which a server gets its requests and answers them.
    Network,
    /// The system calls that bring data to the disk.
    Sync,
}

/// Parts of the names of HotSpot's and V8's functions that collect garbage, or wait for that.
const COLLECTORS_OF_MACHINES: [&str; 18] = [
    "G1",
    "GenCollect",
    "CollectedHeap",
    "CollectGarbage",
    "ConcurrentGCThread",
    "ConcurrentMarking",
    "GCTask",
    "GangWorker",
    "MarkCompact",
    "MarkSweep",
    "ParallelGC",
    "SafepointSynchronize5block",
    "Scavenge",
    "SerialHeap",
    "Shenandoah",
    "VM_Serial",
    "WorkerThread3run",
    "ZDriver",
];
/// The starts of the names of other runtimes' collectors.
const COLLECTORS: [&str; 8] = [
    "runtime.gcBgMarkWorker",
    "runtime.gcAssistAlloc",
    "runtime.bgsweep",
    "gc_collect",
    "garbage_collect",
    "zend_gc_collect_cycles",
    "luaC_step",
    "GC_try_to_collect",
];
const ALLOCATOR_PREFIXES: [&str; 7] = ["__GI_", "__libc_", "_int_", "je_", "tc_", "mi_", "__rust_"];
const ALLOCATORS: [&str; 11] = [
    "malloc",
    "calloc",
    "realloc",
    "free",
    "cfree",
    "memalign",
    "posix_memalign",
    "aligned_alloc",
    "sdallocx",
    "dealloc",
    "runtime.mallocgc",
];
/// `new` and `delete` of C++.
const OPERATORS: [&str; 4] = ["_Znw", "_Zna", "_ZdlPv", "_ZdaPv"];
const FAULT_HANDLERS: [&str; 5] = [
    "page_fault",
    "handle_mm_fault",
    "do_mem_abort",
    "do_dat_exception",
    "do_protection_exception",
];
const NETWORK_CALLS: [&str; 9] = [
    "accept", "connect", "epoll", "poll", "pselect", "recv", "select", "send", "shutdown",
];
const SYNC_CALLS: [&str; 4] = ["fsync", "fdatasync", "msync", "sync"];
const SYSTEM_CALL_ENTRIES: [&str; 5] = [
    "entry_SYSCALL",
    "do_syscall",
    "system_call",
    "el0_svc",
    "__do_syscall",
];

impl Service {
    /// The service that the function with the stored `name` begins.
    pub fn of(image: &Image, name: &str) -> Option<Self> {
        let name = profile::without_dot(name);
        let starts = |text: &str, all: &[&str]| all.iter().any(|start| text.starts_with(start));
        let has = |all: &[&str]| all.iter().any(|part| name.contains(part));
        if image.is_kernel() {
            let call = name.split_once("sys_").map_or("", |(_, call)| call);
            return if has(&FAULT_HANDLERS) {
                Some(Self::PageFault)
            } else if starts(call, &SYNC_CALLS) {
                Some(Self::Sync)
            } else if starts(call, &NETWORK_CALLS) || starts(name, &["sock_", "tcp_", "net_rx"]) {
                Some(Self::Network)
            } else {
                starts(name, &SYSTEM_CALL_ENTRIES).then_some(Self::SystemCall)
            };
        }
        let is_machine = name.starts_with("_ZN2v8") || image.path.ends_with("libjvm.so");
        let strip = |name, prefix: &&str| str::strip_prefix(name, prefix).unwrap_or(name);
        let plain = ALLOCATOR_PREFIXES.iter().fold(name, strip);
        if image.language().is_some() {
            None
        } else if is_machine && has(&COLLECTORS_OF_MACHINES) || starts(name, &COLLECTORS) {
            Some(Self::Collector)
        } else if ALLOCATORS.contains(&plain) || starts(name, &OPERATORS) {
            Some(Self::Allocator)
        } else {
            let is_clock = name.ends_with("clock_gettime") || name.ends_with("gettimeofday");
            (is_clock || image.kind == ImageKind::Vdso).then_some(Self::Clock)
        }
    }

    /// The service of a function that begins `inner`, and is called within this one.
    pub fn calling(self, inner: Self) -> Self {
        match (self, inner) {
            (Self::Collector, _) => self,
            (_, Self::Collector | Self::PageFault)
            | (Self::SystemCall, Self::Network | Self::Sync) => inner,
            _ => self,
        }
    }
}

/// What a function that leads to a wait says of that wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Primitive {
    TakesLock,
    /// A wait for a thread's end, or for a signal.
    AwaitsEnd,
    Accepts,
    /// A wait on a condition variable with a time limit, as CPython's for its global lock.
    TimedCondition,
}

const END_WORDS: [&str; 8] = [
    "join",
    "clockjoin",
    "timedjoin",
    "tstate",
    "pause",
    "sigsuspend",
    "sigtimedwait",
    "sigwait",
];
const LOCK_WORDS: [&str; 7] = [
    "lock",
    "mutex",
    "rwlock",
    "flock",
    "lockf",
    "contended",
    "locking",
];

impl Primitive {
    /// `name` is as it is printed. Only the function's own name counts, not its class or its types.
    pub fn of(name: &str) -> Option<Self> {
        let own = unqualified(name);
        let words = words(own);
        let has = |word: &str| words.iter().any(|one| one == word);
        if has("cond") && (has("timedwait") || has("timedwait64")) {
            Some(Self::TimedCondition)
        } else if END_WORDS.into_iter().any(has) {
            Some(Self::AwaitsEnd)
        } else if words
            .last()
            .is_some_and(|w| w == "accept" || w == "accept4")
        {
            Some(Self::Accepts)
        } else {
            // CPython builds its queues and events from the same primitive as its locks.
            let names_lock = LOCK_WORDS.into_iter().any(has) && !has("py") && !has("cond");
            (names_lock || name.contains("ObjectMonitor::enter")).then_some(Self::TakesLock)
        }
    }
}

/// Whether a function that is not the program's own, and has only such callers, starts its thread.
/// Other functions of a language's library may well be the thread's loop.
pub(super) fn starts_threads(image: &Image, name: &str) -> bool {
    match image.language() {
        Some(Language::Python) => {
            image.path.ends_with("threading.py") || image.path.starts_with("<frozen runpy>")
        }
        _ if is_java(image) => name.starts_with("Ljava/lang/Thread;") || !name.contains('('),
        _ => true,
    }
}

fn is_java(image: &Image) -> bool {
    image.language() == Some(Language::Java) || matches!(image.kind, ImageKind::Jit { .. })
}

fn unqualified(name: &str) -> &str {
    let name = name.trim_start_matches('<');
    let end = name.rfind('(').filter(|_| name.ends_with([')', 't']));
    let name = &name[..end.unwrap_or(name.len())];
    name.rsplit([':', '.', ' ']).next().unwrap_or(name)
}

/// The words of a name in either style: `LWLockAcquire` has `lw`, `lock` and `acquire`.
fn words(name: &str) -> Vec<String> {
    let (chars, mut spaced) = (Vec::from_iter(name.chars()), String::new());
    for (at, c) in chars.iter().enumerate() {
        let is_lower = |at: usize| chars.get(at).is_some_and(char::is_ascii_lowercase);
        if c.is_ascii_uppercase() && (is_lower(at.wrapping_sub(1)) || is_lower(at + 1)) {
            spaced.push(' ');
        }
        spaced.push(c.to_ascii_lowercase());
    }
    let words = spaced.split(|c: char| !c.is_ascii_alphanumeric());
    (words.filter(|word| !word.is_empty()).map(Into::into)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_functions_own_name_says_that_it_takes_a_lock() {
        for name in [
            "___pthread_mutex_lock",
            "__pthread_rwlock_wrlock_full64",
            "LWLockAcquire",
            "<std::sys::sync::mutex::futex::Mutex>::lock_contended",
            "void java.util.concurrent.locks.ReentrantLock.lock()",
            "ObjectMonitor::enter(JavaThread*)",
        ] {
            assert_eq!(Primitive::of(name), Some(Primitive::TakesLock), "{name}");
        }
        for name in [
            "std::condition_variable::wait(std::unique_lock<std::mutex>&)",
            "void java.util.concurrent.locks.LockSupport.park()",
            "Monitor::wait_without_safepoint_check(long)",
            "PyThread_acquire_lock_timed",
            "clock_nanosleep",
            "read_block",
        ] {
            assert_eq!(Primitive::of(name), None, "{name}");
        }
    }
}
