//! optop, in batches and in a real terminal.

use test_support::need_programs;

use super::*;

/// A terminal of tmux that runs one script, and then prints `status N`.
struct Terminal<'a>(&'a Scratch);

impl<'a> Terminal<'a> {
    fn run(scratch: &'a Scratch, command: &str) -> Self {
        let script = format!(
            "stty -g >before; bash -c 'echo $$ >pid; exec {command}'; status=$?; stty -g >after
            echo status $status; read -r"
        );
        scratch.write("script", script);
        let terminal = Self(scratch);
        terminal.tmux("-f /dev/null new-session -d -x 100 -y 30 bash script");
        terminal
    }

    fn tmux(&self, words: &str) -> String {
        self.0.sh(&format!("tmux -u -S socket {words}")).stdout
    }

    /// Presses `keys`, and returns the screen once it has `text`.
    #[track_caller]
    fn press(&self, keys: &str, text: &str) -> String {
        self.tmux(&format!("send-keys {keys}"));
        let began = std::time::Instant::now();
        loop {
            let screen = self.tmux("capture-pane -p");
            if screen.contains(text) {
                return screen;
            }
            assert!(began.elapsed().as_secs() < 60, "no {text:?} in:\n{screen}");
            std::thread::sleep(std::time::Duration::from_millis(50));
        }
    }

    #[track_caller]
    fn assert_put_back(&self) {
        self.press("''", "status 0");
        assert_eq!(self.0.read("before"), self.0.read("after"));
        assert_eq!(
            self.tmux("display -p '#{alternate_on} #{cursor_flag}'"),
            "0 1\n"
        );
    }
}

impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        self.0.try_sh("tmux -S socket kill-server");
    }
}

#[test]
fn batches_show_the_last_seconds_and_not_the_whole_run() {
    if !need_perf_events() {
        return;
    }
    let scratch = Scratch::default();
    let work = "'./early 1200; ./late 1800'";
    let shown = scratch.sh(&format!(
        "for name in early late; do cc -O2 -pthread -Dhalf=${{name}}_half -o $name \"$WORKLOADS/spin.c\"; done
        optop -b --window=1 sh -c {work}"
    ));
    let tables = Vec::from_iter(shown.stdout.split("CPU: ").skip(1));
    let has = |table: &str| ["early_half", "late_half"].map(|name| table.contains(name));
    assert_eq!(has(tables[0]), [true, false], "{shown:?}");
    assert_eq!(has(tables[tables.len() - 1]), [false, true], "{shown:?}");
    let mut totals = tables
        .iter()
        .map(|table| SymbolReport::parse(table).total());
    assert!(
        tables.len() >= 3 && totals.all(|total| total < 1200),
        "{shown:?}"
    );
    assert!(!scratch.path("oprofile_data").exists());
}

#[test]
fn a_running_recording_is_followed_across_its_sessions() {
    if !need_perf_events() {
        return;
    }
    let scratch = with("spin", "");
    let refused = scratch.try_sh("optop --batch --session-dir=oprofile_data");
    assert_has(&refused.stderr, "nothing is recording");
    assert_has(&scratch.try_sh("optop true").stderr, "--batch");

    let mut operf = start_operf(
        &scratch,
        "operf --rotate=1 --duration=60 ./spin 60000 >/dev/null",
    );
    wait_until("it samples", || current(&scratch).total() > 0);
    let shown = scratch
        .sh("optop -b --iterations=4 --window=3 --session-dir=oprofile_data")
        .stdout;
    signal(&scratch, "TERM", &operf);
    let tables = Vec::from_iter(shown.split("CPU: ").skip(1));
    assert!(
        tables.len() == 4 && SymbolReport::parse(tables[3]).samples("half") > 0,
        "{shown}"
    );
    let (from, rest) = tables[3]
        .split_once("Time: ")
        .unwrap()
        .1
        .split_once("..")
        .unwrap();
    let seconds = |text: &str| text.parse::<f64>().unwrap();
    assert_near(
        seconds(rest.split_once(' ').unwrap().0) - seconds(from),
        3.0,
        0.3,
    );
    status_of(&mut operf);
}

#[test]
fn keys_lead_to_callers_threads_and_a_saved_session() {
    if !(need_perf_events() && need_programs(&["tmux"])) {
        return;
    }
    let scratch = with("spin", "-fno-omit-frame-pointer");
    scratch.sh("mv spin $'sp\\e[2Jin'");
    let terminal = Terminal::run(&scratch, "optop ./sp*in 600000");
    assert_has(&terminal.press("''", " half"), "sp\\u{1b}[2Jin");
    terminal.press("p", "PAUSED");
    let filtered = terminal.press("/ H A L F Enter", "Filter: HALF   Enter look");
    assert_eq!(filtered.matches('%').count(), 1, "{filtered}");
    assert_has(&terminal.press("Enter", "samples in half"), "100.0%");
    terminal.press("Left t", "hottest function");
    terminal.press("Enter", "samples of sp\\u{1b}[2Jin");
    assert!(!scratch.path("oprofile_data").exists());
    let screen = terminal.press("s", "Saved as oprofile_data/samples/optop-");
    let saved = symbols(&scratch, "'session:optop-*'");
    assert_has(&screen, &format!("{} samples of", saved.total()));
    assert!(saved.samples("half") > 0);

    terminal.press("a", "hottest image");
    terminal.tmux("resize-window -x 3 -y 2");
    terminal.tmux("send-keys f End Down PageUp Enter");
    terminal.tmux("resize-window -x 120 -y 40");
    terminal.press("c", "hottest function");
    terminal.tmux("send-keys q");
    terminal.assert_put_back();
}

#[test]
fn the_terminal_is_put_back_after_a_signal_and_a_hangup_ends_it() {
    if !(need_perf_events() && need_programs(&["tmux"])) {
        return;
    }
    for ending in ["TERM", "QUIT", "hangup"] {
        let scratch = with("spin", "");
        let terminal = Terminal::run(&scratch, "optop ./spin 60000");
        terminal.press("''", " half");
        if ending == "hangup" {
            drop(terminal);
            let state = "grep -q '^State:.[^Z]' /proc/$(cat pid)/status";
            wait_until("optop ends", || scratch.try_sh(state).status != Some(0));
        } else {
            scratch.sh(&format!("kill -{ending} $(cat pid)"));
            terminal.assert_put_back();
        }
    }
}
