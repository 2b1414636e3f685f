//! The flags of a continuous recording.

use std::time::Duration;

use recorder::{Plan, Rotation};
use sampledb::Retention;

use crate::cli::tell;
use crate::launcher::{amount, seconds};

/// The default event's samples in a second on a busy CPU.
const DEFAULT_HZ: f64 = 20.0;

#[derive(Debug, clap::Args)]
pub struct RotationFlags {
    /// Close the session this often, and name it by its start; takes m, h and d
    #[arg(long, value_name = "SECONDS", value_parser = interval)]
    #[arg(conflicts_with_all = ["append", "repeat"])]
    rotate: Option<Duration>,
    /// With --rotate, delete closed sessions that are older than this
    #[arg(long, value_name = "SECONDS", value_parser = duration, requires = "rotate")]
    keep: Option<Duration>,
    /// With --rotate, delete the oldest closed sessions beyond this total; takes K, M and G
    #[arg(long, value_name = "BYTES", value_parser = size, requires = "rotate")]
    max_size: Option<u64>,
}

impl RotationFlags {
    pub fn retention(&self) -> Retention {
        Retention::new(self.keep, self.max_size)
    }

    pub fn apply_to(&self, plan: &mut Plan) {
        if let Some(interval) = self.rotate {
            let mut rotation = Rotation::every(interval, |line| tell(format!("operf: {line}")));
            (rotation.keep, rotation.max_size) = (self.keep, self.max_size);
            (plan.rotation, plan.default_hz) = (Some(rotation), Some(DEFAULT_HZ));
            (plan.classic, plan.adapt_count) = (false, false);
        }
    }
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    let length = seconds(text).ok().filter(|length| !length.is_zero());
    length.ok_or("give a time of more than 0, such as 90 (seconds), 10m, 2h or 30d")
}

fn interval(text: &str) -> Result<Duration, &'static str> {
    let interval = Some(duration(text)?).filter(|length| length.as_secs() > 0);
    interval.ok_or("a session is named by its second, so give at least 1")
}

fn size(text: &str) -> Result<u64, &'static str> {
    let units = [('K', 1), ('M', 2), ('G', 3), ('T', 4)];
    let units = units.map(|(unit, power)| (unit, 1024_f64.powi(power)));
    let bytes = amount(&text.to_ascii_uppercase(), &units).filter(|b| *b > 0.0 && b.is_finite());
    (bytes.map(|bytes| bytes.ceil() as u64))
        .ok_or("give a size of more than 0, such as 4096 (bytes), 800K, 500M or 10G")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn suffixes_multiply_and_nonsense_is_refused() {
        let seconds = |text| duration(text).ok().map(|length| length.as_secs());
        assert_eq!(
            ["90", "1.5m", "2h", "30d"].map(seconds),
            [90, 90, 7200, 2_592_000].map(Some)
        );
        assert_eq!(
            ["10", "2k", "1.5M", "1G"].map(size),
            [10, 2048, 3 << 19, 1 << 30].map(Ok)
        );
        for bad in ["", "0", "-1", "nan", "inf", "1w", "m", "1 h", "1MB"] {
            assert!(duration(bad).is_err() && size(bad).is_err(), "{bad}");
        }
        assert!(interval("0.5").is_err() && duration("1M").is_err());
    }
}
