//! What `opcontrol --status` prints.

use daemon::{Settings, Status};

/// OProfile's lines, then those that will be different after the next start.
pub fn lines(daemon: Option<Status>, active: &Settings, pending: Option<&Settings>) -> Vec<String> {
    let mut lines = vec![match daemon {
        Some(Status {
            pid,
            is_sampling: true,
        }) => format!("Daemon running: pid {pid}"),
        Some(Status { pid, .. }) => format!("Daemon paused: pid {pid}"),
        None => "Daemon not running".to_owned(),
    }];
    let active = describe(active);
    let pending = pending.map(describe).filter(|pending| *pending != active);
    lines.extend(active);
    if let Some(pending) = pending {
        lines.push("Settings for the next start of the daemon:".to_owned());
        lines.extend(pending.iter().map(|line| format!("  {line}")));
    }
    lines
}

fn describe(settings: &Settings) -> Vec<String> {
    let mut lines = vec![format!("Session-dir: {}", settings.session_dir.display())];
    let events = settings.events.iter().enumerate();
    lines.extend(events.map(|(index, event)| format!("Event {index}: {event}")));

    let separate = settings.separate;
    // The spaces are OProfile's.
    let words = [
        (separate.library, "library"),
        (separate.kernel, " kernel"),
        (separate.thread, " thread"),
        (separate.cpu, " cpu"),
    ];
    let separate = words.map(|(is_set, word)| if is_set { word } else { "" });
    let or_none = |text: String| {
        if text.is_empty() {
            "none".to_owned()
        } else {
            text
        }
    };
    let images = settings.image_filter().display().to_string();
    lines.extend([
        format!("Separate options: {}", or_none(separate.concat())),
        format!("vmlinux file: {}", settings.vmlinux().display()),
        format!("Image filter: {}", or_none(images)),
        format!("Call-graph depth: {}", settings.callgraph),
    ]);

    let buffers = [
        ("Buffer size", settings.buffers.size),
        ("CPU buffer watershed", settings.buffers.watershed),
        ("CPU buffer size", settings.buffers.cpu_size),
    ];
    let set = buffers.iter().filter(|(_, number)| *number != 0);
    lines.extend(set.map(|(label, number)| format!("{label}: {number}")));
    lines
}
