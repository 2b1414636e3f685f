//! The table of `--changes`.

use std::io::{self, Write};

use analysis::changes::{ASSUMED_SPREAD, ChangeTable, Changes, Estimate, Verdict};

use super::style::{Style, printable};

/// A call path is shown from this many functions before its end.
const LONGEST_PATH: usize = 8;
const TITLES: [&str; 7] = [
    "before",
    "after",
    "change",
    "95% interval",
    "verdict",
    "image name",
    "symbol name",
];

enum Line {
    Row([String; 7]),
    /// A text that starts below the column with this index.
    Note(usize, String),
}

/// Writes the header, which ends with `scope`, the table, and what would settle the unclear.
pub fn changes(
    out: &mut dyn Write,
    changes: &Changes,
    scope: &[String],
    style: &Style,
) -> io::Result<()> {
    let mut lines = Vec::new();
    if style.titles {
        let header = header(changes).into_iter().chain(scope.iter().cloned());
        lines.extend(header.map(|line| Line::Note(0, line)));
        lines.push(Line::Row(TITLES.map(String::from)));
    }
    table(&mut lines, changes, "total", &changes.whole, style);
    for (value, group) in &changes.groups {
        let by = changes.options.by.map_or("", |by| by.name());
        lines.push(Line::Note(0, String::new()));
        table(&mut lines, changes, &format!("{by}:{value}"), group, style);
    }
    lines.extend(
        advice(changes)
            .filter(|_| style.titles)
            .map(|line| Line::Note(0, line)),
    );

    let mut widths = [0; 7];
    for line in &lines {
        if let Line::Row(fields) = line {
            (0..7).for_each(|i| widths[i] = widths[i].max(fields[i].chars().count() + 2));
        }
    }
    lines.iter().try_for_each(|line| {
        let text = match line {
            Line::Row(fields) => {
                let padded = |(field, width): (&String, usize)| format!("{field:width$}");
                fields.iter().zip(widths).map(padded).collect()
            }
            Line::Note(column, note) => " ".repeat(widths[..*column].iter().sum()) + note,
        };
        writeln!(out, "{}", text.trim_end())
    })
}

fn header(changes: &Changes) -> [String; 2] {
    let unit = if changes.event.unit.is_nanoseconds() {
        "ms"
    } else {
        "events"
    };
    let callees = if changes.options.inclusive {
        ", callees included"
    } else {
        ""
    };
    let runs = changes.runs.map(|runs| plural(runs, "run"));
    let noise = match changes.has_spread {
        _ if changes.is_paired => {
            "The sides took turns. The intervals come from the differences within turns, and hold all at once."
        }
        [true, true] => "The intervals come from the spread between runs, and hold all at once.",
        [false, false] => &format!(
            "Single runs do not show how much runs differ, so the intervals assume {:.0}%: record \
             each side with operf --repeat=5.",
            100.0 * ASSUMED_SPREAD
        ),
        _ => "One side is a single observation, and is taken to be as noisy as the other.",
    };
    let name = printable(&changes.event.name);
    let [before, after] = runs;
    [
        format!("{name} in {unit} for one run{callees}: {before} before, {after} after"),
        noise.to_owned(),
    ]
}

fn table(
    lines: &mut Vec<Line>,
    changes: &Changes,
    title: &str,
    table: &ChangeTable,
    style: &Style,
) {
    let row = |estimate: &Estimate, image: &str, name: &str| {
        let amount = |amount| amount_text(changes, amount);
        let signed = |change: f64| {
            format!(
                "{}{}",
                if change < 0.0 { '-' } else { '+' },
                amount(change.abs())
            )
        };
        let relative = match estimate.before {
            0.0 => "new".to_owned(),
            before => format!("{:+.1}%", 100.0 * estimate.change() / before),
        };
        Line::Row([
            amount(estimate.before),
            amount(estimate.after),
            format!("{} ({relative})", signed(estimate.change())),
            format!("{}..{}", signed(estimate.low), signed(estimate.high)),
            estimate.verdict().name().to_owned(),
            image.to_owned(),
            printable(name),
        ])
    };
    lines.push(row(&table.total, "", title));
    let mut unclear = 0;
    for function in &table.functions {
        if function.estimate.verdict() == Verdict::Unclear {
            unclear += 1;
            continue;
        }
        let image = style.file_name(&function.image);
        lines.push(row(&function.estimate, &image, &function.name));
        if let Some(path) = &function.path {
            let skipped = path.functions.len().saturating_sub(LONGEST_PATH);
            let (start, names) = (
                if skipped > 0 { "... > " } else { "" },
                &path.functions[skipped..],
            );
            let percent = 100.0 * path.share.min(1.0);
            let note = format!("{percent:.0}% of it in {start}{}", names.join(" > "));
            lines.push(Line::Note(2, printable(note)));
        }
    }
    if unclear > 0 {
        let threshold = changes.options.threshold;
        lines.push(Line::Note(
            0,
            format!(
                "Within the noise: {} with at least {threshold}% of either side",
                plural(unclear, "function")
            ),
        ));
    }
}

/// How many runs would settle the total, or else the largest change that is unclear.
fn advice(changes: &Changes) -> Option<String> {
    let is_unclear = |(_, estimate): &(_, &Estimate)| estimate.verdict() == Verdict::Unclear;
    let (name, estimate) = changes.estimates().find(is_unclear)?;
    let name = printable(name);
    Some(match estimate.runs_to_tell_from(0.0) {
        _ if changes.has_spread == [false; 2] => {
            format!(
                "Whether {name} changed is unclear. 5 runs a side would show the noise, and say how many settle it."
            )
        }
        Some(runs) => {
            format!("About {runs} runs a side would settle whether {name} changed.")
        }
        None => {
            format!("Even 200 runs a side may not settle a change as small as that of {name}.")
        }
    })
}

/// An amount in the unit that the header names.
fn amount_text(changes: &Changes, amount: f64) -> String {
    match changes.event.unit.is_nanoseconds() {
        true => format!("{:.1}", amount / 1e6),
        false => format!("{amount:.0}"),
    }
}

fn plural(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
