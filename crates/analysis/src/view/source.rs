//! Samples by source file and line.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use profile::ImageId;

use super::row::SymbolRow;
use crate::{ColumnCounts, IndexMap};

/// The samples in one source file.
pub struct SourceCosts<'a> {
    /// The file's name in the debug information.
    pub name: Arc<Path>,
    /// An image that was compiled from it.
    pub image: ImageId,
    pub counts: ColumnCounts,
    /// The samples by line number. Line 0 has those of code that belongs to no line.
    pub lines: BTreeMap<u32, SourceLineCosts<'a>>,
}

#[derive(Default)]
pub struct SourceLineCosts<'a> {
    pub counts: ColumnCounts,
    /// The sampled functions that begin on the line.
    pub functions: Vec<&'a SymbolRow<'a>>,
}

impl<'a> SourceCosts<'a> {
    /// The files that the samples of `rows` fall in, by their highest share of `totals`. The rows
    /// need their details and lines; give one row for the source of one function.
    pub fn of_rows(rows: &'a [SymbolRow<'a>], totals: &ColumnCounts) -> Vec<Self> {
        let mut files = IndexMap::default();
        for row in rows {
            for detail in &row.details {
                let Some(at) = &detail.line else { continue };
                let file = files.entry(&*at.file).or_insert_with(|| Self {
                    name: at.file.clone(),
                    image: row.function.image,
                    counts: ColumnCounts::default(),
                    lines: BTreeMap::new(),
                });
                file.counts.add_all(&detail.counts);
                file.lines
                    .entry(at.line)
                    .or_default()
                    .counts
                    .add_all(&detail.counts);
            }
        }
        for row in rows {
            if let Some(at) = row.function.line()
                && let Some(file) = files.get_mut(&*at.file)
            {
                file.lines.entry(at.line).or_default().functions.push(row);
            }
        }
        // Of two files with equal shares, OProfile puts the later one first.
        let mut files: Vec<_> = files.into_values().rev().collect();
        let heat = |file: &Self| file.counts.highest_share(totals);
        files.sort_by(|a, b| heat(b).total_cmp(&heat(a)));
        files
    }
}
