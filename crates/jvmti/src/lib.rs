//! libjvmti_oprofile: describes the code that a JVM generates, through libopagent.
//!
//! It is silent while all is well, and lets no panic out into the JVM. It has no Rust
//! interface. A JVM loads it like this:
//!
//! ```text
//! java -agentpath:/usr/lib64/oprofile/libjvmti_oprofile.so Main
//! ```

#![allow(unsafe_code)]

mod callbacks;
mod env;
mod lease;
mod lines;
mod opagent;
mod options;
mod stderr;
mod subscription;

use std::ffi::{c_char, c_void};
use std::panic::catch_unwind;

use env::Vm;
use options::Options;
use stderr::{say, strerror, trace};
use subscription::{Failure, Phase};

/// # Safety
/// `options` is null or a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn Agent_OnLoad(vm: Vm, options: *const c_char, _: *mut c_void) -> i32 {
    // SAFETY: the caller's promise.
    let options = unsafe { Options::parse(options) };
    if options.prints_version {
        let (major, minor) = (opagent::op_major_version(), opagent::op_minor_version());
        say(format_args!(
            "jvmti_oprofile: current libopagent version {major}.{minor}."
        ));
        return -1;
    }
    match catch_unwind(|| start(&vm, &options, Phase::Starting)) {
        Ok(Ok(()) | Err(Failure::NoRecorder)) => return 0,
        Ok(Err(Failure::Dump(error))) => {
            say(format_args!("Error: op_open_agent(): {}", strerror(&error)));
        }
        Ok(Err(Failure::NoEvents)) => {
            say("Error: this JVM does not tell agents of its compiled code");
        }
        Err(_) => {}
    }
    // A JVM that was given the agent by a recorder runs as it would without it.
    if options.lease.is_some() { 0 } else { -1 }
}

/// The JVM's stderr is not that of whoever attaches, so only the status tells of a failure.
///
/// # Safety
/// `options` is null or a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn Agent_OnAttach(vm: Vm, options: *const c_char, _: *mut c_void) -> i32 {
    // SAFETY: the caller's promise.
    let options = unsafe { Options::parse(options) };
    match catch_unwind(|| start(&vm, &options, Phase::Running)) {
        Ok(Ok(())) => 0,
        Ok(Err(Failure::Dump(_))) => 1,
        Ok(Err(Failure::NoEvents)) => 2,
        Ok(Err(Failure::NoRecorder)) => 3,
        Err(_) => -1,
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn Agent_OnUnload(_: Vm) {
    subscription::drop_ended_leases();
    opagent::close();
}

fn start(vm: &Vm, options: &Options, phase: Phase) -> Result<(), Failure> {
    if options.traces {
        stderr::start_tracing();
    }
    trace(format_args!("agent activated"));
    subscription::begin(vm, options.lease.as_deref(), phase, callbacks::install)
}
