//! A window as text, for scripts.

use std::io::Write;

use analysis::view::{Order, SymbolList};
use analysis::{NamedCode, Naming};
use render::text;
use render::text::Style;

use crate::Result;
use crate::window::{Window, select};

/// The table that `opreport --symbols` would print of `window`.
pub fn table(window: Window) -> Result<Vec<u8>> {
    let (mut selection, locator) = select(window.profile)?;
    if selection.is_empty() {
        return Ok(b"No samples in the last seconds.\n".into());
    }
    selection.narrowed = window.narrowed;
    let mut out = Vec::new();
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
    text::symbols(&mut out, &list, columns.len(), &style)?;
    Ok(out)
}
