//! A sign of life on a terminal, for steps that take a while.

use std::io::{self, IsTerminal};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

const PATIENCE: Duration = Duration::from_secs(1);
const TICK: Duration = Duration::from_millis(100);

/// Runs `work`, which must print nothing. If it takes more than a second, a terminal shows `step`.
pub fn with_progress<T>(step: &'static str, work: impl FnOnce() -> T) -> T {
    with_changing_progress(|| step.to_owned(), work)
}

/// Like [`with_progress`], with a `message` that is made anew whenever it is shown.
pub fn with_changing_progress<T>(
    message: impl Fn() -> String + Send,
    work: impl FnOnce() -> T,
) -> T {
    if !io::stderr().is_terminal() {
        return work();
    }
    std::thread::scope(|scope| {
        let (_working, done) = mpsc::channel::<()>();
        scope.spawn(move || {
            let goes_on = |wait| done.recv_timeout(wait) == Err(RecvTimeoutError::Timeout);
            if goes_on(PATIENCE) {
                let style = ProgressStyle::with_template("{spinner} {msg} ({elapsed})");
                let spinner = ProgressBar::new_spinner()
                    .with_style(style.expect("the template is valid"))
                    .with_elapsed(PATIENCE);
                while goes_on(TICK) {
                    spinner.set_message(message());
                    spinner.tick();
                }
                spinner.finish_and_clear();
            }
        });
        work()
    })
}
