//! Anonymous memory that holds a copy of a file's code, as when a program moves onto huge pages.

use std::fs::File;
use std::ops::Range;
use std::sync::Arc;

use decode::{Mapped, MappedKind};
use profile::RuntimeAddr;
use symbols::LoadedCode;
use unwind::{Code, Mapping};

use super::find::Search;

/// The addresses between two mappings of files. A JIT compiler maps memory there again and again,
/// and this spares reading its `maps` each time.
pub(super) struct Gap {
    addresses: Range<RuntimeAddr>,
    /// Where the code of those two files belongs.
    code: Vec<LoadedCode>,
}

impl Gap {
    /// Whether an `anonymous` mapping is sure to hold no copy of a file's code.
    pub fn rules_out(&self, anonymous: &Mapped<'_>) -> bool {
        let &Mapped { start, end, .. } = anonymous;
        (self.addresses.start <= start && end <= self.addresses.end)
            && (self.code.iter()).all(|code| code.within(start..end).is_none())
    }
}

/// The parts of an `anonymous` mapping that have a file's code, and the gap that the mapping lies
/// in. `code_of` gives the code of a mapped file. `None` if the process has gone.
pub(super) fn find(
    anonymous: &Mapped<'_>,
    mut code_of: impl FnMut(&Mapped<'_>) -> Arc<Code>,
) -> Option<(Vec<Mapping>, Gap)> {
    let &Mapped {
        pid, start, end, ..
    } = anonymous;
    let process = host::proc_dir(pid)?;
    let maps = std::fs::read(process.join("maps")).unwrap_or_default();
    let files = decode::parse_maps(pid, &maps).filter_map(|mapped| match mapped.kind() {
        MappedKind::File(path) => Some((mapped, path)),
        _ => None,
    });
    let (below, above): (Vec<_>, _) = files.partition(|(file, _)| file.end <= start);
    let (below, above) = (below.last(), above.first());
    let mut gap = Gap {
        addresses: below.map_or(RuntimeAddr(0), |(file, _)| file.end)
            ..above.map_or(RuntimeAddr(u64::MAX), |(file, _)| file.start),
        code: Vec::new(),
    };
    let mut copies = Vec::new();
    for (mapped, path) in below.into_iter().chain(above) {
        let time = None;
        let Some(file) = (Search { mapped, path, time }).open() else {
            continue;
        };
        for code in LoadedCode::of(&file, mapped.start, mapped.offset) {
            // A file may have been mapped there since, whose bytes would prove nothing.
            if let Some(part) = code.within(start..end.min(gap.addresses.end))
                && !gap.code.contains(&code)
                && let Ok(memory) = File::open(process.join("mem"))
            {
                let parts = part.unchanged_parts(&file, &memory).into_iter();
                copies.extend(parts.map(|part| Mapping {
                    start: part.addresses.start,
                    end: part.addresses.end,
                    offset: part.offset,
                    code: code_of(mapped),
                }));
            }
            gap.code.push(code);
        }
    }
    Some((copies, gap))
}
