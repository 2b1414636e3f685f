//! optop's lists of labels, and its wall clock.

use crossterm::event::KeyCode;
use live::{ScreenState, Window};
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use test_support::{Scratch, SymbolReport, need_perf_events};

use crate::calls::database;
use crate::fixture::{assert_holds, refusal};

/// A narrow screen on the traced database after `keys`, in which a newline is Enter.
fn screen_after(keys: &str) -> String {
    let (profile, mut state) = (database().profile, ScreenState::default());
    state.table = state.view.table(&profile).unwrap();
    for key in keys.chars() {
        state.press(
            if key == '\n' {
                KeyCode::Enter
            } else {
                KeyCode::Char(key)
            }
            .into(),
        );
        state.table = state.view.table(&profile).unwrap();
    }
    let mut terminal = Terminal::new(TestBackend::new(60, 12)).unwrap();
    let drawn = terminal.draw(|frame| live::draw(frame, "db", &Window::default(), &state));
    let text = String::from_iter(
        drawn
            .unwrap()
            .buffer
            .content
            .iter()
            .map(|cell| cell.symbol()),
    );
    Vec::from_iter(text.split_whitespace()).join(" ")
}

#[test]
fn each_label_has_a_list_that_leads_to_its_functions() {
    assert_holds(&screen_after(""), &["75.0% 30 db plan"]);
    assert_holds(&screen_after("i"), &["100.0% 40 7 db plan"]);
    assert_holds(&screen_after("F"), &["F files", "9.1% 100 /data/wal sync"]);
    let latencies = screen_after("n");
    assert_holds(
        &latencies,
        &["n latencies", "100 1us..1.2us get 81.8% 900 10us..12us get"],
    );
    assert_holds(
        &screen_after("njj\n"),
        &["98 samples of 2ms..2.5ms", "100.0% 98 db sync"],
    );
}

#[test]
fn the_wall_clock_shows_a_program_that_only_waits() {
    let scratch = Scratch::default();
    assert_holds(
        &refusal(&scratch, "optop -b --wall-clock -d ."),
        &["need a target"],
    );
    if !need_perf_events() {
        return;
    }
    let shown = scratch
        .sh("optop -b --wall-clock --window=600 sleep 2")
        .stdout;
    let last = shown.rsplit("CPU: ").next().unwrap();
    assert_holds(last, &["Counted WALL_CLOCK", "Wall-clock time: "]);
    // A tick is a millisecond. The program runs for about one, and waits for two thousand.
    assert!(SymbolReport::parse(last).total() > 100, "{shown}");
}
