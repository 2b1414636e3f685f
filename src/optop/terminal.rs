//! The loop of keys, refreshes and drawing, on a terminal that is put back however it ends.

use std::io;
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use crossterm::event::{self, Event};
use live::{KeyCommand, ScreenState, Window};
use profile::FrameView;
use profile::Profile;
use sampledb::SessionStore;

use super::feed::{Feed, REFRESH};
use crate::workload::Ending;

/// Signals and the end of the workload are looked for this often.
const LOOK_AGAIN: Duration = Duration::from_millis(200);

struct PutBack;

impl Drop for PutBack {
    fn drop(&mut self) {
        // Restoring fails only on a terminal that has hung up.
        let _ = ratatui::try_restore();
        let _ = crossterm::execute!(io::stdout(), crossterm::cursor::Show);
    }
}

pub fn show(
    feed: &mut Feed,
    frames: FrameView,
    mut refreshes: u64,
    store: &SessionStore,
) -> Result<()> {
    let _put_back = PutBack;
    // Dropping a terminal prints, which panics if the terminal has hung up.
    let terminal = ratatui::try_init().context("cannot use the terminal")?;
    let mut terminal = std::mem::ManuallyDrop::new(terminal);
    let (mut state, mut window) = (ScreenState::default(), Window::default());
    state.view.frames = frames;
    let (mut due, mut must_draw) = (Instant::now() + REFRESH, true);
    let (mut size, mut last_input) = (None, None::<Instant>);
    loop {
        let has_ended = match feed.wait(Instant::now())? {
            Ending::TimeIsUp => false,
            Ending::WorkloadEnded => true,
            Ending::Interrupted(_) | Ending::RecorderFailed => return Ok(()),
        };
        let Ok(now) = rustix::termios::tcgetwinsize(io::stdin()) else {
            return Ok(());
        };
        must_draw |= size.replace((now.ws_col, now.ws_row)) != Some((now.ws_col, now.ws_row));
        if Instant::now() >= due || has_ended && !state.has_ended {
            if !state.is_paused && !state.has_ended {
                window = feed.window()?;
                state.table = state.view.table(&window.profile)?;
            }
            (state.has_ended, must_draw) = (state.has_ended || has_ended, true);
            (due, refreshes) = (Instant::now() + REFRESH, refreshes - 1);
        }
        if std::mem::take(&mut must_draw) {
            terminal.draw(|frame| live::draw(frame, &feed.subject, &window, &state))?;
        }
        if refreshes == 0 {
            return Ok(());
        }
        let left = due.saturating_duration_since(Instant::now());
        let left = left.clamp(Duration::from_millis(1), LOOK_AGAIN);
        // crossterm spins through the last millisecond of each wait, so it waits only while it may
        // hold keys that it has read.
        if last_input.is_none_or(|last| last.elapsed() > REFRESH) {
            host::wait_for_any([io::stdin().as_fd()], Some(left))?;
            last_input = host::is_readable(io::stdin().as_fd()).then(Instant::now);
            continue;
        }
        if !event::poll(left)? {
            continue;
        }
        last_input = Some(Instant::now());
        must_draw = true;
        let (Event::Key(key), before) = (event::read()?, state.view.clone()) else {
            continue;
        };
        match state.press(key) {
            Some(KeyCommand::Quit) => return Ok(()),
            Some(KeyCommand::Save) => {
                state.message = Some(save(state.view.part_of(&window.profile)?, store))
            }
            None if state.view != before => state.table = state.view.table(&window.profile)?,
            None => {}
        }
    }
}

/// Saves the samples that are `shown`, and returns what to tell the user.
fn save(shown: Profile, store: &SessionStore) -> String {
    if shown.total() == 0 {
        return "There are no samples to save.".to_owned();
    }
    match store.save("optop-", shown) {
        Ok(path) => format!("Saved as {}", path.display()),
        Err(error) => format!("Not saved: {error}"),
    }
}
