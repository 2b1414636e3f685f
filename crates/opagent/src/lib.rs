//! libopagent: the C interface of `include/opagent.h`.
//!
//! It runs inside other people's programs, so it prints nothing and lets no panic out. It has no
//! Rust interface. A JIT compiler uses it like this:
//!
//! ```c
//! op_agent_t agent = op_open_agent();
//! op_write_native_code(agent, "my_function", (uint64_t)code, code, size);
//! op_close_agent(agent);
//! ```

#![allow(unsafe_code)]

mod dump;
mod record;

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int, c_uint, c_ulong, c_void};
use std::mem::ManuallyDrop;
use std::panic::{UnwindSafe, catch_unwind};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};
use std::{io, ptr, slice};

use dump::Dump;
use record::DumpRecord;

/// The address whose unload takes back one `op_open_agent`. The last to be taken back deletes the
/// dump. The JVMTI agent needs this, and the library must export nothing but OProfile's functions.
const ALL_CODE: u64 = u64::MAX;

static STATE: Mutex<State> = Mutex::new(State {
    dump: None,
    opens: 0,
});

struct State {
    /// All handles of a process share one dump, which stays open so that a later handle adds to it.
    dump: Option<Dump>,
    /// How many calls of `op_open_agent` have not been taken back. A close takes none back, because
    /// the dump is read after its process has ended.
    opens: u64,
}

type Locked = MutexGuard<'static, State>;

thread_local! {
    /// A child has only the thread that forked, so a lock that another held would stay locked.
    static HELD_OVER_FORK: Cell<Option<ManuallyDrop<Locked>>> = const { Cell::new(None) };
}

fn lock() -> Locked {
    STATE.lock().unwrap_or_else(PoisonError::into_inner)
}

extern "C" fn before_fork() {
    HELD_OVER_FORK.set(Some(ManuallyDrop::new(lock())));
}

extern "C" fn after_fork() {
    drop(HELD_OVER_FORK.take().map(ManuallyDrop::into_inner));
}

/// `struct debug_line_info`.
#[repr(C)]
pub struct LineInfo {
    vma: c_ulong,
    lineno: c_uint,
    filename: *const c_char,
}

fn handle() -> *mut c_void {
    (&raw const STATE).cast_mut().cast()
}

/// Turns a failure or a panic into -1 and `errno`.
fn status(work: impl FnOnce() -> io::Result<()> + UnwindSafe) -> c_int {
    let errno = match catch_unwind(work) {
        Ok(Ok(())) => return 0,
        Ok(Err(error)) => error.raw_os_error().unwrap_or(libc::EIO),
        Err(_) => libc::EIO,
    };
    // SAFETY: the C library gives each thread a valid place for its errno.
    unsafe { *libc::__errno_location() = errno };
    -1
}

fn require(condition: bool) -> io::Result<()> {
    let invalid = || io::Error::from_raw_os_error(libc::EINVAL);
    condition.then_some(()).ok_or_else(invalid)
}

fn append(
    agent: *mut c_void,
    record: impl FnOnce() -> io::Result<DumpRecord> + UnwindSafe,
) -> c_int {
    status(|| {
        require(agent == handle())?;
        let record = record()?;
        match &mut lock().dump {
            Some(dump) => dump.append(record),
            None => require(false),
        }
    })
}

/// # Safety
/// `text` is null or a C string.
unsafe fn c_string<'a>(text: *const c_char) -> &'a CStr {
    if text.is_null() {
        return c"";
    }
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(text) }
}

#[unsafe(no_mangle)]
pub extern "C" fn op_open_agent() -> *mut c_void {
    static WATCH_FORKS: Once = Once::new();
    let opened = status(|| {
        // SAFETY: the C library drops these functions if it unloads this one.
        WATCH_FORKS.call_once(|| unsafe {
            libc::pthread_atfork(Some(before_fork), Some(after_fork), Some(after_fork));
        });
        let State { dump, opens } = &mut *lock();
        // The descriptor's number is no longer ours to close.
        std::mem::forget(dump.take_if(|dump| !dump.is_open()));
        match dump {
            None => *dump = Some(Dump::create()?),
            // Old files in /tmp are cleaned away, even while a server has them open.
            Some(old) if old.is_deleted() => *dump = Some(old.copy()?),
            Some(_) => {}
        }
        *opens += 1;
        Ok(())
    });
    match opened {
        0 => handle(),
        _ => ptr::null_mut(),
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn op_close_agent(agent: *mut c_void) -> c_int {
    status(|| require(agent == handle()))
}

/// # Safety
/// `name` is null or a C string, and `code` is null or points to `size` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_write_native_code(
    agent: *mut c_void,
    name: *const c_char,
    vma: u64,
    code: *const c_void,
    size: c_uint,
) -> c_int {
    append(agent, || {
        // SAFETY: the caller's promise.
        let (name, code) = unsafe {
            let bytes = || slice::from_raw_parts(code.cast(), size as usize);
            (c_string(name), (!code.is_null()).then(bytes))
        };
        Ok(DumpRecord::load(name, vma, size, code))
    })
}

/// # Safety
/// `lines` is null or points to `count` entries, whose file names are null or C strings.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_write_debug_line_info(
    agent: *mut c_void,
    code: *const c_void,
    count: usize,
    lines: *const LineInfo,
) -> c_int {
    if count == 0 {
        return status(|| require(agent == handle()));
    }
    append(agent, || {
        require(!lines.is_null())?;
        // SAFETY: the caller's promise.
        let lines = unsafe { slice::from_raw_parts(lines, count) };
        let lines = lines.iter().map(|line| {
            // SAFETY: the caller's promise.
            (line.vma, line.lineno, unsafe { c_string(line.filename) })
        });
        Ok(DumpRecord::lines(code.addr(), lines))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn op_unload_native_code(agent: *mut c_void, vma: u64) -> c_int {
    if vma != ALL_CODE {
        return append(agent, || Ok(DumpRecord::unload(vma)));
    }
    status(|| {
        require(agent == handle())?;
        let State { dump, opens } = &mut *lock();
        *opens = opens.saturating_sub(1);
        if let Some(dump) = dump.take_if(|_| *opens == 0) {
            dump.delete();
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn op_major_version() -> c_int {
    1
}

#[unsafe(no_mangle)]
pub extern "C" fn op_minor_version() -> c_int {
    0
}
