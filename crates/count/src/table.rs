//! Counts as text, in OProfile's long and brief forms.

use std::fmt::Write;
use std::time::Duration;

use indicatif::HumanCount;

use crate::block::{Block, CountRow, Figure, FigureKind, TimeSpan};

pub struct CountTable {
    pub subject: String,
    pub label_width: usize,
    /// The title of the column of ids, if there is one.
    pub id_title: Option<&'static str>,
    pub brief: bool,
}

impl CountTable {
    pub fn block(&self, block: &Block) -> String {
        let scaled = block.rows.iter().any(|row| row.running_share() < 0.99);
        let mut text = match (block.span, self.brief) {
            (TimeSpan::Whole(_), true) => "\n".to_owned(),
            (TimeSpan::Whole(time), false) => {
                format!("\nEvents were actively counted for {}.\n", spoken(time))
            }
            (TimeSpan::Interval { length, ended }, brief) => {
                let title = if brief {
                    "timestamp,"
                } else {
                    "Current time (seconds since epoch): "
                };
                let tenths = format!(".{}", ended.subsec_millis() / 100);
                let tenths = if length.subsec_nanos() == 0 {
                    ""
                } else {
                    &tenths
                };
                format!("\n{title}{}{tenths}\n", ended.as_secs())
            }
        };
        if !self.brief {
            if block.runs > 1 {
                let runs = block.runs;
                let _ = writeln!(
                    text,
                    "All figures are means of {runs} runs, +- their standard deviation."
                );
            }
            let kind = if scaled { "scaled" } else { "actual" };
            let _ = writeln!(text, "Event counts ({kind}) for {}:", self.subject);
            self.long_row(&mut text, "Event", self.id_title, "Count", "% time counted");
        }
        (block.rows.iter()).for_each(|row| self.row(&mut text, row, scaled));
        if !self.brief && !block.figures.is_empty() {
            text.push('\n');
        }
        (block.figures.iter()).for_each(|figure| self.figure(&mut text, figure));
        text
    }

    fn row(&self, text: &mut String, row: &CountRow, scaled: bool) {
        let (label, id, reading) = (&row.label, row.id, row.reading);
        let (count, percent) = if reading.enabled > 0 && reading.running == 0 {
            let is_number = self.brief && id.is_some();
            (
                0,
                if is_number { "0" } else { "Event not counted" }.to_owned(),
            )
        } else if scaled && reading.running > 0 {
            let count = u128::from(reading.count) * u128::from(reading.enabled);
            let percent = 100.0 * row.running_share();
            (
                (count / u128::from(reading.running)) as u64,
                format!("{percent:.2}"),
            )
        } else {
            (reading.count, "100.00".to_owned())
        };
        let spread = spread(count as f64, row.deviation);
        if self.brief {
            let fields = format!("{label},{count},{percent}");
            let _ = writeln!(text, "{}", brief_row(id, &fields, spread));
        } else {
            let (id, count) = (id.map(|id| id.to_string()), HumanCount(count).to_string());
            self.long_row(
                text,
                label,
                id.as_deref(),
                &with_spread(count, spread),
                &percent,
            );
        }
    }

    fn figure(&self, text: &mut String, figure: &Figure) {
        let (FigureKind { name, title, unit }, value) = (figure.kind, figure.value);
        let spread = spread(value, figure.deviation);
        let (row, mark) = if self.brief {
            let row = brief_row(figure.id, &format!("{name},{value:.6}"), spread);
            (row, ",counted_apart")
        } else {
            let id = figure.id.map(|id| format!("{id:<10}")).unwrap_or_default();
            let value = with_spread(format!("{value:.3}{unit}"), spread);
            let width = self.label_width.max(17) + 8;
            (format!("\t{title:<width$}{id}{value}"), " (counted apart)")
        };
        let mark = if figure.is_counted_apart { mark } else { "" };
        let _ = writeln!(text, "{row}{mark}");
    }

    fn long_row(
        &self,
        text: &mut String,
        label: &str,
        id: Option<&str>,
        count: &str,
        percent: &str,
    ) {
        let id = id.map(|id| format!("{id:<10}")).unwrap_or_default();
        let _ = writeln!(
            text,
            "\t{label:<0$}{id}{count:<24} {percent}",
            self.label_width + 8
        );
    }
}

fn brief_row(id: Option<u32>, fields: &str, spread: Option<f64>) -> String {
    let id = id.map(|id| format!("{id},")).unwrap_or_default();
    let spread = spread.map(|percent| format!(",{percent:.2}"));
    format!("{id}{fields}{}", spread.unwrap_or_default())
}

/// The standard deviation as a percentage of the mean.
fn spread(mean: f64, deviation: Option<f64>) -> Option<f64> {
    deviation.map(|deviation| {
        if mean > 0.0 {
            100.0 * deviation / mean
        } else {
            0.0
        }
    })
}

fn with_spread(value: String, spread: Option<f64>) -> String {
    match spread {
        Some(percent) => format!("{value} +-{percent:.1}%"),
        None => value,
    }
}

/// A duration in OProfile's words.
fn spoken(time: Duration) -> String {
    let (minutes, seconds) = (time.as_secs() / 60, time.as_secs() % 60);
    match (minutes, seconds) {
        (0, 0) => format!("{} nanoseconds", time.as_nanos()),
        (0, _) => format!("{:.1} seconds", time.as_secs_f64()),
        (1, _) => format!(" 1 minute and {seconds} seconds"),
        _ => format!(" {minutes} minutes and {seconds} seconds"),
    }
}

#[cfg(test)]
mod tests {
    use perf::Reading;

    use super::*;

    fn block(brief: bool, span: TimeSpan, id: Option<u32>, readings: &[(u64, u64, u64)]) -> String {
        let id_title = id.map(|_| "Task ID");
        let table = CountTable {
            subject: "/usr/bin/sleep".into(),
            label_width: 17,
            id_title,
            brief,
        };
        let rows = readings.iter().map(|&(count, enabled, running)| CountRow {
            label: "CPU_CLK_UNHALTED".into(),
            id,
            reading: Reading {
                count,
                enabled,
                running,
                ..Reading::default()
            },
            ..CountRow::default()
        });
        table.block(&Block {
            span,
            elapsed: Duration::ZERO,
            runs: 1,
            rows: rows.collect(),
            figures: Vec::new(),
        })
    }

    const SECOND: TimeSpan = TimeSpan::Whole(Duration::from_secs(1));

    #[test]
    fn the_long_form_has_oprofiles_columns() {
        assert_eq!(
            block(false, SECOND, None, &[(1_317_517, 1000, 995)]),
            "\nEvents were actively counted for 1.0 seconds.\n\
             Event counts (actual) for /usr/bin/sleep:\n\
             \tEvent                    Count                    % time counted\n\
             \tCPU_CLK_UNHALTED         1,317,517                100.00\n"
        );
        assert!(
            block(false, SECOND, Some(31359), &[(89_722_685, 1, 1)]).ends_with(
                "\tEvent                    Task ID   Count                    % time counted\n\
             \tCPU_CLK_UNHALTED         31359     89,722,685               100.00\n"
            )
        );
    }

    #[test]
    fn one_multiplexed_counter_scales_them_all() {
        let readings = [(100, 300, 100), (1000, 1000, 995), (0, 5, 0), (0, 0, 0)];
        let rows = ["300,33.33", "1005,99.50", "0,Event not counted", "0,100.00"];
        let rows = rows.map(|row| format!("CPU_CLK_UNHALTED,{row}\n")).concat();
        assert_eq!(block(true, SECOND, None, &readings), format!("\n{rows}"));
        assert!(block(false, SECOND, None, &readings).contains("(scaled)"));
    }

    #[test]
    fn times_are_as_precise_as_their_size_calls_for() {
        assert_eq!(
            spoken(Duration::from_nanos(103_314_582)),
            "103314582 nanoseconds"
        );
        assert_eq!(spoken(Duration::from_secs(61)), " 1 minute and 1 seconds");
        assert_eq!(spoken(Duration::from_secs(125)), " 2 minutes and 5 seconds");
        let ended = Duration::from_millis(1_798_194_074_650);
        let interval = |ms| TimeSpan::Interval {
            length: Duration::from_millis(ms),
            ended,
        };
        assert_eq!(
            block(true, interval(200), None, &[]),
            "\ntimestamp,1798194074.6\n"
        );
        assert_eq!(
            block(true, interval(2000), None, &[]),
            "\ntimestamp,1798194074\n"
        );
    }
}
