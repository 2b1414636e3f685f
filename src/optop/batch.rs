//! `--batch`: a table on standard output at each refresh.

use std::io::{self, Write};
use std::time::Instant;

use anyhow::Result;
use profile::FrameView;

use super::feed::{Feed, REFRESH};
use crate::workload::Ending;

pub fn print(feed: &mut Feed, frames: FrameView, refreshes: u64) -> Result<()> {
    let mut due = Instant::now();
    for refresh in 0..refreshes {
        due = (due + REFRESH).max(Instant::now());
        let ending = feed.wait(due)?;
        if matches!(ending, Ending::Interrupted(_)) {
            break;
        }
        let mut out = io::stdout().lock();
        if refresh > 0 {
            writeln!(out)?;
        }
        out.write_all(&live::table(feed.window()?, frames)?)?;
        out.flush()?;
        if ending != Ending::TimeIsUp {
            break;
        }
    }
    Ok(())
}
