//! A window as text, for scripts.

use std::io::Write;

use analysis::view::RowOptions;
use analysis::{NamedCode, Naming, SampleSelection, SelectionInput};
use profile::FrameView;
use render::text;
use render::text::Style;

use crate::Result;
use crate::window::{Window, plain_query};

/// The table that `opreport --symbols` would print of `window`.
pub fn table(window: Window, frames: FrameView) -> Result<Vec<u8>> {
    let Window { profile, scope, .. } = window;
    let (query, locator) = (&plain_query(frames), &crate::locator::stored_names()?);
    let selection = SampleSelection::new(SelectionInput {
        profile,
        scope,
        query,
        locator,
    });
    if selection.is_empty() {
        return Ok(b"No samples in the last seconds.\n".into());
    }

    let mut out = Vec::new();
    let columns = &selection.columns;
    let header = text::header_lines(columns, columns.dimension()?);
    for line in header.into_iter().chain(text::selection_lines(&selection)) {
        writeln!(out, "{line}")?;
    }
    let codes = [NamedCode::new(&selection, locator, &Naming::default())];
    let lists = RowOptions::default().symbol_lists(&codes);
    let style = Style {
        titles: true,
        ..Style::default()
    };
    text::symbols(&mut out, &lists, columns.len(), &style)?;
    Ok(out)
}
