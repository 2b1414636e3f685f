//! What the agent prints on the JVM's stderr.

use std::fmt::{Arguments, Display};
use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};

static IS_TRACING: AtomicBool = AtomicBool::new(false);

pub fn say(message: impl Display) {
    let _ = io::stderr().write_all(format!("{message}\n").as_bytes());
}

pub fn start_tracing() {
    IS_TRACING.store(true, Ordering::Relaxed);
}

/// Prints `message` under the option `debug`.
pub fn trace(message: Arguments<'_>) {
    if IS_TRACING.load(Ordering::Relaxed) {
        say(format_args!("jvmti_oprofile: {message}"));
    }
}

/// The system's words for an error, without Rust's `(os error N)`.
pub fn strerror(error: &io::Error) -> String {
    let text = error.to_string();
    text.split(" (os error").next().unwrap_or(&text).to_owned()
}
