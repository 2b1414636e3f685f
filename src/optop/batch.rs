//! `--batch`: a table on standard output at each refresh.

use std::io::{self, BufWriter, Write};
use std::time::Instant;

use anyhow::Result;
use report::text::{self, Style};
use report::view::{Order, SymbolList};
use report::{NamedCode, Naming};

use super::REFRESH;
use super::feed::Feed;
use super::window::{Window, select};
use crate::workload::Ending;

pub fn print(feed: &mut Feed, refreshes: u64) -> Result<()> {
    let mut due = Instant::now();
    for refresh in 0..refreshes {
        due = (due + REFRESH).max(Instant::now());
        let ending = feed.wait(due)?;
        if matches!(ending, Ending::Interrupted(_)) {
            break;
        }
        let mut out = BufWriter::new(io::stdout().lock());
        if refresh > 0 {
            writeln!(out)?;
        }
        table(&mut out, feed.window()?)?;
        out.flush()?;
        if ending != Ending::TimeIsUp {
            break;
        }
    }
    Ok(())
}

fn table(out: &mut dyn Write, window: Window) -> Result<()> {
    let (mut selection, locator) = select(window.profile)?;
    if selection.is_empty() {
        return Ok(writeln!(out, "No samples in the last seconds.")?);
    }
    selection.narrowed = window.narrowed;
    let columns = &selection.columns;
    let header = text::header_lines(columns, columns.axis()?);
    for line in header.into_iter().chain(text::scope_lines(&selection)) {
        writeln!(out, "{line}")?;
    }
    let code = NamedCode::new(&selection, &locator, &Naming::default());
    let mut list = SymbolList::new(&code);
    list.sort(&Order::default());
    let style = Style {
        titles: true,
        ..Style::default()
    };
    Ok(text::symbols(out, &list, columns.len(), &style)?)
}
