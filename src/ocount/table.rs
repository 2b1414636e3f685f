//! Counts as text, in OProfile's long and brief forms.

use std::fmt::Write;
use std::time::Duration;

use indicatif::HumanCount;
use perf::Reading;

/// The count of one event on one CPU or thread, or on all together.
pub struct CountRow {
    pub label: String,
    pub id: Option<u32>,
    pub reading: Reading,
}

/// The time that a block of counts covers.
#[derive(Clone, Copy)]
pub enum TimeSpan {
    Whole(Duration),
    /// An interval of `length`, which ended at this time since 1970.
    Interval {
        length: Duration,
        ended: Duration,
    },
}

pub struct CountTable {
    pub subject: String,
    pub label_width: usize,
    /// The title of the column of ids, if there is one.
    pub id_title: Option<&'static str>,
    pub brief: bool,
}

impl CountTable {
    pub fn block(&self, span: TimeSpan, rows: &[CountRow]) -> String {
        let scaled = rows.iter().any(|row| running_share(row.reading) < 0.99);
        let mut text = match (span, self.brief) {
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
            let kind = if scaled { "scaled" } else { "actual" };
            let _ = writeln!(text, "Event counts ({kind}) for {}:", self.subject);
            self.long_row(&mut text, "Event", self.id_title, "Count", "% time counted");
        }
        for &CountRow {
            ref label,
            id,
            reading,
        } in rows
        {
            let (count, percent) = if reading.enabled > 0 && reading.running == 0 {
                (
                    0,
                    if self.brief && id.is_some() {
                        "0"
                    } else {
                        "Event not counted"
                    }
                    .to_owned(),
                )
            } else if scaled && reading.running > 0 {
                let count = u128::from(reading.count) * u128::from(reading.enabled);
                let percent = 100.0 * running_share(reading);
                (
                    (count / u128::from(reading.running)) as u64,
                    format!("{percent:.2}"),
                )
            } else {
                (reading.count, "100.00".to_owned())
            };
            let id = id.map(|id| id.to_string());
            if self.brief {
                let id = id.map(|id| id + ",").unwrap_or_default();
                let _ = writeln!(text, "{id}{label},{count},{percent}");
            } else {
                self.long_row(
                    &mut text,
                    label,
                    id.as_deref(),
                    &HumanCount(count).to_string(),
                    &percent,
                );
            }
        }
        text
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

/// The share of the time for which the event had a counter. A task that slept throughout was never
/// enabled, and nothing of it was missed.
fn running_share(reading: Reading) -> f64 {
    if reading.enabled == 0 {
        1.0
    } else {
        reading.running as f64 / reading.enabled as f64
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
                lost: 0,
            },
        });
        table.block(span, &rows.collect::<Vec<_>>())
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
