//! What the agent does at each event.

use std::ffi::{CStr, CString, c_char, c_void};
use std::io;
use std::panic::{UnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};

use crate::env::{self, Env, Method, Refused};
use crate::lines::{self, AddressLocation, CompileInfo};
use crate::stderr::{say, strerror, trace};
use crate::{opagent, subscription};

static IS_HOTSPOT: AtomicBool = AtomicBool::new(false);

/// Sets the callbacks. No event is enabled yet.
pub fn install(env: Env) -> Result<(), Refused> {
    let name = env.system_property(c"java.vm.name");
    let is_hotspot = name.is_some_and(|name| lines::is_hotspot(&name));
    IS_HOTSPOT.store(is_hotspot, Ordering::Relaxed);
    // SAFETY: each function has the type of its event.
    unsafe {
        env.set_callbacks(&[
            (env::VM_INIT, on_init as _),
            (env::COMPILED_METHOD_LOAD, on_load as _),
            (env::COMPILED_METHOD_UNLOAD, on_unload as _),
            (env::DYNAMIC_CODE_GENERATED, on_stub as _),
        ])
    }
}

/// Runs a callback's work. Only the first failure is told: a full disk would fail them all.
fn guard(work: impl FnOnce() -> io::Result<()> + UnwindSafe) {
    static HAS_TOLD: AtomicBool = AtomicBool::new(false);
    // Events still come for a while after the dump was deleted or closed, and fail with `EINVAL`.
    if let Ok(Err(error)) = catch_unwind(work)
        && error.raw_os_error() != Some(libc::EINVAL)
        && !HAS_TOLD.swap(true, Ordering::Relaxed)
    {
        let cause = strerror(&error);
        say(format_args!(
            "jvmti_oprofile: cannot write the dump in /tmp, so code will lack names: {cause}"
        ));
    }
}

/// Asks for the code that the JVM compiled while it started, for which it sent no events.
extern "C" fn on_init(env: Env, _jni: *mut c_void, _thread: *mut c_void) {
    let _ = env.replay(env::COMPILED_METHOD_LOAD);
}

unsafe extern "C" fn on_load(
    env: Env,
    method: Method,
    size: i32,
    code: *const u8,
    map_len: i32,
    map: *const AddressLocation,
    info: *const CompileInfo,
) {
    guard(|| {
        // Of all events only this one comes where the JVM surely holds no lock of its own.
        if !subscription::goes_on() {
            return Ok(());
        }
        let info = match IS_HOTSPOT.load(Ordering::Relaxed) {
            true => info,
            false => std::ptr::null(),
        };
        let name = name_of(env, method).unwrap_or_default();
        trace(format_args!("load {name:?} at {code:p}, {size} bytes"));
        // SAFETY: the JVM keeps the code, the map and the records until the callback returns.
        unsafe {
            let ranges =
                lines::bytecode_ranges(method, code.addr(), env::array(map, map_len), info);
            opagent::load(&name, code, size, &lines::lines(env, &ranges))
        }
    });
}

/// The class's signature, the method's name and its descriptor, as in `Lp/q/C;m(I)V`.
fn name_of(env: Env, method: Method) -> Option<CString> {
    let class = env.signature(env.class_of(method)?)?;
    let [name, descriptor] = env.name_and_descriptor(method)?;
    CString::new([class, name, descriptor].map(CString::into_bytes).concat()).ok()
}

extern "C" fn on_unload(_: Env, _: Method, code: *const u8) {
    guard(|| {
        trace(format_args!("unload at {code:p}"));
        opagent::unload(code.addr())
    });
}

unsafe extern "C" fn on_stub(_: Env, name: *const c_char, code: *const u8, size: i32) {
    guard(|| {
        // SAFETY: the JVM keeps the name and the code until the callback returns.
        unsafe {
            let name = CStr::from_ptr(name);
            trace(format_args!("load {name:?} at {code:p}, {size} bytes"));
            opagent::load(name, code, size, &[])
        }
    });
}
