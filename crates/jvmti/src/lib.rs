//! libjvmti_oprofile: describes the code that a JVM generates, through libopagent.
//!
//! It is silent while all is well, and lets no panic out into the JVM. It has no Rust
//! interface. A JVM loads it like this:
//!
//! ```text
//! java -agentpath:/usr/lib64/oprofile/libjvmti_oprofile.so Main
//! ```

#![allow(unsafe_code)]

mod env;
mod lines;
mod opagent;

use std::ffi::{CStr, CString, c_char, c_void};
use std::fmt::Display;
use std::io::{self, Write};
use std::panic::{UnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};

use env::{Capability, Env, Method, Vm};
use lines::{AddressLocation, CompileInfo};

static IS_TRACING: AtomicBool = AtomicBool::new(false);
/// Silences errors. It is set by the first failed write, and at the end, when all writes fail.
static IS_QUIET: AtomicBool = AtomicBool::new(false);

fn say(message: impl Display) {
    let _ = io::stderr().write_all(format!("{message}\n").as_bytes());
}

fn trace(message: std::fmt::Arguments<'_>) {
    if IS_TRACING.load(Ordering::Relaxed) {
        say(format_args!("jvmti_oprofile: {message}"));
    }
}

/// The system's words for an error, without Rust's `(os error N)`.
fn strerror(error: &io::Error) -> String {
    let text = error.to_string();
    text.split(" (os error").next().unwrap_or(&text).to_owned()
}

/// # Safety
/// `options` is null or a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn Agent_OnLoad(vm: Vm, options: *const c_char, _: *mut c_void) -> i32 {
    // SAFETY: the caller's promise.
    let options = (!options.is_null()).then(|| unsafe { CStr::from_ptr(options) });
    match catch_unwind(|| start(&vm, options.unwrap_or_default())) {
        Ok(Ok(())) => return 0,
        Ok(Err(message)) => say(message),
        Err(_) => {}
    }
    -1
}

#[unsafe(no_mangle)]
pub extern "C" fn Agent_OnUnload(_: Vm) {
    IS_QUIET.store(true, Ordering::Relaxed);
    opagent::close();
}

fn start(vm: &Vm, options: &CStr) -> Result<(), String> {
    if options == c"version" {
        let (major, minor) = (opagent::op_major_version(), opagent::op_minor_version());
        return Err(format!(
            "jvmti_oprofile: current libopagent version {major}.{minor}."
        ));
    }
    IS_TRACING.store(options == c"debug", Ordering::Relaxed);
    trace(format_args!("agent activated"));
    opagent::open().map_err(|error| format!("Error: op_open_agent(): {}", strerror(&error)))?;
    subscribe(vm).ok_or_else(|| "Error: this JVM does not tell agents of its compiled code".into())
}

fn subscribe(vm: &Vm) -> Option<()> {
    let env = vm.jvmti()?;
    env.add_capability(Capability::CompiledMethodEvents)?;
    // Without these there are names, but no lines.
    env.add_capability(Capability::SourceFileNames);
    env.add_capability(Capability::LineNumbers);
    // SAFETY: each function has the type of its event.
    unsafe {
        env.subscribe(&[
            (env::VM_INIT, on_init as _),
            (env::COMPILED_METHOD_LOAD, on_load as _),
            (env::COMPILED_METHOD_UNLOAD, on_unload as _),
            (env::DYNAMIC_CODE_GENERATED, on_stub as _),
        ])
    }
}

/// Runs a callback's work. Only the first failure is told: a full disk would fail them all.
fn guard(work: impl FnOnce() -> io::Result<()> + UnwindSafe) {
    if let Ok(Err(error)) = catch_unwind(work)
        && !IS_QUIET.swap(true, Ordering::Relaxed)
    {
        let cause = strerror(&error);
        say(format_args!(
            "jvmti_oprofile: cannot write the dump in /tmp, so code will lack names: {cause}"
        ));
    }
}

/// Asks for the code that the JVM compiled while it started, for which it sent no events.
extern "C" fn on_init(env: Env, _jni: *mut c_void, _thread: *mut c_void) {
    env.replay(env::COMPILED_METHOD_LOAD);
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
        let name = name_of(env, method).unwrap_or_default();
        trace(format_args!("load {name:?} at {code:p}, {size} bytes"));
        // SAFETY: the JVM keeps the code, the map and the records until the callback returns.
        unsafe {
            let ranges =
                lines::bytecode_ranges(method, code.addr(), env::array(map, map_len), info);
            opagent::load(&name, code, size as u32, &lines::lines(env, &ranges))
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
            opagent::load(name, code, size as u32, &[])
        }
    });
}
