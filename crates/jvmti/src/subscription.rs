//! Turns the JVM's events on for as long as someone wants them.
//!
//! The agent may be loaded and attached any number of times, and has one environment for all.

use std::io;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::env::{self, Capability, Env, Vm};
use crate::lease::Lease;
use crate::{callbacks, opagent, trace};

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
    is_for_good: bool,
    leases: Vec<Lease>,
}

fn lock() -> MutexGuard<'static, Subscription> {
    SUBSCRIPTION.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Has all code described, while the `lease` is held or else for good.
pub fn begin(vm: &Vm, lease: Option<&Path>, phase: Phase) -> Result<(), Failure> {
    let lease = lease.map(|path| Lease::open(path).ok_or(Failure::NoRecorder));
    let lease = lease.transpose()?;
    opagent::open().map_err(Failure::Dump)?;
    let mut subscription = lock();
    let was_on = subscription.is_on();
    let env = subscription.enable(vm, phase).ok_or(Failure::NoEvents)?;
    subscription.is_for_good |= lease.is_none();
    subscription.leases.extend(lease);
    // The callbacks take the lock, and OpenJ9 waits for them while they run on another thread.
    drop(subscription);
    if phase == Phase::Running && !was_on {
        env.replay(env::DYNAMIC_CODE_GENERATED);
        env.replay(env::COMPILED_METHOD_LOAD);
    }
    Ok(())
}

/// Turns the events off if the last recorder has ended, and tells whether they stay on.
pub fn goes_on() -> bool {
    let mut subscription = lock();
    let was_on = subscription.is_on();
    subscription.leases.retain(Lease::is_held);
    if let Some(env) = subscription.env.filter(|_| was_on && !subscription.is_on()) {
        trace(format_args!("the recording has ended"));
        for event in CODE_EVENTS {
            env.set_enabled(event, false);
        }
    }
    subscription.is_on()
}

impl Subscription {
    fn is_on(&self) -> bool {
        self.is_for_good || !self.leases.is_empty()
    }

    fn enable(&mut self, vm: &Vm, phase: Phase) -> Option<Env> {
        let env = self.env.or_else(|| new_environment(vm))?;
        self.env = Some(env);
        let at_start = (phase == Phase::Starting).then_some(env::VM_INIT);
        let mut events = CODE_EVENTS.into_iter().chain(at_start);
        events.try_for_each(|event| env.set_enabled(event, true))?;
        Some(env)
    }
}

fn new_environment(vm: &Vm) -> Option<Env> {
    let env = vm.jvmti()?;
    env.add_capability(Capability::CompiledMethodEvents)?;
    // Without these there are names, but no lines.
    env.add_capability(Capability::SourceFileNames);
    env.add_capability(Capability::LineNumbers);
    callbacks::install(env)?;
    Some(env)
}
