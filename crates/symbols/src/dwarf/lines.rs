//! The line table of one unit.
//!
//! gimli runs the line program. addr2line's table is not used, because it keeps the sequences of
//! code that the linker discarded and moved to address 0, which then lend their lines to real code.
//! It also turns paths into UTF-8, and a path with other bytes could then not be opened.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::range_map::RangeMap;
use super::reader::{Dwarf, Reader};

/// Longer paths cannot be opened, and a hostile file could repeat one for every entry.
const MAX_PATH_LEN: usize = 4096;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SourceLine {
    /// The path as the debug information spells it.
    pub file: Arc<Path>,
    /// 0 if only the file is known.
    pub line: u32,
}

// A large library has millions of rows.
#[repr(Rust, packed(4))]
struct Row {
    address: u64,
    file: u32,
    line: u32,
    discriminator: u32,
}

pub(super) struct LineTable {
    /// The index of each sequence's first row, and the index after its last row.
    sequences: RangeMap<(usize, usize)>,
    rows: Vec<Row>,
    /// The paths by file index. Only the paths that a row refers to are filled in.
    files: Vec<Option<Arc<Path>>>,
}

impl LineTable {
    /// Runs the line `program` of a unit that was compiled in `directory`.
    pub fn parse(
        dwarf: &Dwarf,
        program: Option<gimli::IncompleteLineProgram<Reader>>,
        directory: Option<Reader>,
        has_code_at_0: bool,
    ) -> gimli::Result<Self> {
        let (mut rows, mut sequences, mut files) = (Vec::<Row>::new(), Vec::new(), Vec::new());
        if let Some(program) = program {
            let mut program = program.rows();
            let mut first = 0;
            while let Some((_, row)) = program.next_row()? {
                // Of several rows for one address, the last describes the instruction.
                let address = row.address();
                if rows[first..]
                    .last()
                    .is_some_and(|last| last.address == address)
                {
                    rows.pop();
                }
                if !row.end_sequence() {
                    rows.push(Row {
                        address,
                        file: row.file_index() as u32,
                        line: row.line().map_or(0, |line| line.get() as u32),
                        discriminator: row.discriminator() as u32,
                    });
                } else if let Some(start) = rows.get(first) {
                    sequences.push((start.address..address, (first, rows.len())));
                    first = rows.len();
                }
            }
            let header = program.header();
            files.resize(header.file_names().len() + 1, None);
            for row in &rows {
                if let Some(file @ None) = files.get_mut(row.file as usize) {
                    *file = file_path(dwarf, directory.as_ref(), header, row.file);
                }
            }
        }
        rows.shrink_to_fit();
        Ok(Self {
            sequences: RangeMap::new(sequences, has_code_at_0),
            rows,
            files,
        })
    }

    pub fn ranges(&self) -> Vec<Range<u64>> {
        self.sequences.ranges().collect()
    }

    /// The line at `address`, and its discriminator.
    pub fn at(&self, address: u64) -> Option<(SourceLine, u32)> {
        let (first, end) = self.sequences.at(address)?;
        let rows = &self.rows[first..end];
        let row = rows[..rows.partition_point(|row| row.address <= address)].last()?;
        let line = SourceLine {
            file: self.files.get(row.file as usize)?.clone()?,
            line: row.line,
        };
        Some((line, row.discriminator))
    }
}

fn file_path(
    dwarf: &Dwarf,
    directory: Option<&Reader>,
    header: &gimli::LineProgramHeader<Reader>,
    index: u32,
) -> Option<Arc<Path>> {
    let file = header.file(index.into())?;
    let mut path = PathBuf::new();
    // Directory 0 is the unit's own.
    if file.directory_index() != 0 {
        path = directory.map_or(Some(path), Reader::to_path)?;
    }
    for part in file.directory(header).into_iter().chain([file.path_name()]) {
        path.push(dwarf.attr_line_string(part).ok()?.to_path()?);
    }
    (path.as_os_str().len() <= MAX_PATH_LEN).then(|| path.into())
}
