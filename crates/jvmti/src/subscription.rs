//! Turns the JVM's events on for as long as someone wants them.
//!
//! The agent may be loaded and attached any number of times, and has one environment for all.

use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::env::{self, Capability, Env, Refused, Vm};
use crate::lease::Lease;
use crate::opagent;
use crate::stderr::trace;

const CODE_EVENTS: [i32; 3] = [
    env::COMPILED_METHOD_LOAD,
    env::COMPILED_METHOD_UNLOAD,
    env::DYNAMIC_CODE_GENERATED,
];

static SUBSCRIPTION: Mutex<Subscription> = Mutex::new(Subscription {
    env: None,
    is_for_good: false,
    leases: Vec::new(),
});

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    Starting,
    Running,
}

pub enum Failure {
    Dump(io::Error),
    NoEvents,
    NoRecorder,
}

struct Subscription {
    env: Option<Env>,
    /// Whether the agent was also loaded without a lease, and so works until the JVM ends.
    is_for_good: bool,
    /// Each lease has opened the dump once.
    leases: Vec<Arc<Lease>>,
}

fn lock() -> MutexGuard<'static, Subscription> {
    SUBSCRIPTION.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Has all code described, while the `lease` is held or else until the JVM ends.
pub fn begin(
    vm: &Vm,
    lease: Option<&Path>,
    phase: Phase,
    install_callbacks: fn(Env) -> Result<(), Refused>,
) -> Result<(), Failure> {
    let lease = lease.map(|path| Lease::open(path).map(Arc::new).ok_or(Failure::NoRecorder));
    let lease = lease.transpose()?;
    let mut subscription = lock();
    let was_wanted = subscription.is_wanted();
    opagent::open().map_err(Failure::Dump)?;
    subscription.env = (subscription.env).or_else(|| new_environment(vm, install_callbacks));
    let Some(env) = subscription.env.filter(|&env| enable_events(env, phase)) else {
        opagent::release();
        return Err(Failure::NoEvents);
    };
    subscription.is_for_good |= lease.is_none();
    subscription.leases.extend(lease.clone());
    // The callbacks take the lock, and OpenJ9 waits for them while they run on another thread.
    drop(subscription);
    if let Some(lease) = lease {
        // A JVM may compile nothing more before it is killed, so no event would delete the dump.
        let _ = std::thread::Builder::new()
            .name("oprofile-lease".into())
            .spawn(move || {
                lease.await_end();
                drop_ended_leases();
            });
    }
    if phase == Phase::Running && !was_wanted {
        let _ = env.replay(env::DYNAMIC_CODE_GENERATED);
        let _ = env.replay(env::COMPILED_METHOD_LOAD);
    }
    Ok(())
}

/// Forgets the recorders that have ended. The dump goes with the last of them. Any thread may call
/// this, because it does not call the JVM.
pub fn drop_ended_leases() {
    for _ended in lock().leases.extract_if(.., |lease| !lease.is_held()) {
        opagent::release();
    }
}

/// Turns the events off if the last recorder has ended, and tells whether they stay on.
pub fn goes_on() -> bool {
    drop_ended_leases();
    let subscription = lock();
    if let Some(env) = subscription.env.filter(|_| !subscription.is_wanted()) {
        trace(format_args!("the recording has ended"));
        for event in CODE_EVENTS {
            let _ = env.set_enabled(event, false);
        }
    }
    subscription.is_wanted()
}

impl Subscription {
    fn is_wanted(&self) -> bool {
        self.is_for_good || !self.leases.is_empty()
    }
}

/// Tells whether the JVM will send the events.
fn enable_events(env: Env, phase: Phase) -> bool {
    let at_start = (phase == Phase::Starting).then_some(env::VM_INIT);
    let mut events = CODE_EVENTS.into_iter().chain(at_start);
    events.all(|event| env.set_enabled(event, true).is_ok())
}

fn new_environment(vm: &Vm, install_callbacks: fn(Env) -> Result<(), Refused>) -> Option<Env> {
    let env = vm.jvmti()?;
    env.add_capability(Capability::CompiledMethodEvents).ok()?;
    // Without these there are names, but no lines.
    let _ = env.add_capability(Capability::SourceFileNames);
    let _ = env.add_capability(Capability::LineNumbers);
    install_callbacks(env).ok()?;
    Some(env)
}
