//! The calls into `libopagent.so.1`. It is linked dynamically, so that native libraries in the
//! JVM that use it too share one dump.

use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_ulong, c_void};
use std::io;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering};

#[repr(C)]
struct LineInfo {
    vma: c_ulong,
    lineno: c_uint,
    filename: *const c_char,
}

type Agent = *mut c_void;

unsafe extern "C" {
    safe fn op_open_agent() -> Agent;
    safe fn op_close_agent(agent: Agent) -> c_int;
    fn op_write_native_code(
        agent: Agent,
        name: *const c_char,
        vma: u64,
        code: *const u8,
        size: c_uint,
    ) -> c_int;
    fn op_write_debug_line_info(
        agent: Agent,
        code: *const u8,
        count: usize,
        lines: *const LineInfo,
    ) -> c_int;
    safe fn op_unload_native_code(agent: Agent, vma: u64) -> c_int;
    pub safe fn op_major_version() -> c_int;
    pub safe fn op_minor_version() -> c_int;
}

static AGENT: AtomicPtr<c_void> = AtomicPtr::new(null_mut());

/// The source line of the code from `address` up to the next entry.
pub struct CodeLine {
    pub address: usize,
    pub number: u32,
    pub file: std::rc::Rc<CString>,
}

fn check(succeeded: bool) -> io::Result<()> {
    succeeded.then_some(()).ok_or_else(io::Error::last_os_error)
}

/// Starts the dump, or joins the one that is there. A failure leaves that dump as it was.
pub fn open() -> io::Result<()> {
    let agent = op_open_agent();
    check(!agent.is_null())?;
    AGENT.store(agent, Ordering::Release);
    Ok(())
}

/// Takes back one [`open`]. The dump is deleted once nobody in the process has a use for it.
pub fn release() {
    const ALL_CODE: u64 = u64::MAX;
    op_unload_native_code(AGENT.load(Ordering::Acquire), ALL_CODE);
}

/// Calls that come later fail with `EINVAL`, as they do after the last [`release`].
pub fn close() {
    op_close_agent(AGENT.swap(null_mut(), Ordering::AcqRel));
}

/// # Safety
/// `code` points to `size` bytes. It is no slice, because the JVM patches code while it runs.
pub unsafe fn load(name: &CStr, code: *const u8, size: i32, lines: &[CodeLine]) -> io::Result<()> {
    let agent = AGENT.load(Ordering::Acquire);
    let size = u32::try_from(size).unwrap_or(0);
    let lines = lines.iter().map(|line| LineInfo {
        vma: line.address as c_ulong,
        lineno: line.number,
        filename: line.file.as_ptr(),
    });
    let lines: Vec<_> = lines.collect();
    // SAFETY: the strings and the entries outlive the calls; for the code, the caller's promise.
    check(unsafe {
        op_write_native_code(agent, name.as_ptr(), code.addr() as u64, code, size) == 0
            && op_write_debug_line_info(agent, code, lines.len(), lines.as_ptr()) == 0
    })
}

pub fn unload(address: usize) -> io::Result<()> {
    check(op_unload_native_code(AGENT.load(Ordering::Acquire), address as u64) == 0)
}
