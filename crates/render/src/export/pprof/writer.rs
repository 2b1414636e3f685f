//! Turns an export into pprof's messages.
//!
//! Messages that follow one another are read as one, so the samples are written as they come.

use std::io::{self, BufWriter, Write};

use analysis::{CUT_SHORT, Dimension, Group, SelectedSample};
use flate2::Compression;
use flate2::write::GzEncoder;
use profile::{Frame, ImageId, LabelKey, Notice, StackId};
use prost::Message;
use symbols::SourcePosition;

use super::proto;
use super::sample_types::sample_types;
use crate::export::Export;
use crate::export::frames::build_id;
use crate::export::samples::Side;
use crate::{HashSet, IndexMap, IndexSet};

/// Mappings start and end at multiples of this, which no page size exceeds.
const MAPPING_ALIGNMENT: u64 = 1 << 16;

/// Writes one profile, with source files and lines if the export's rows have those. Go's code
/// always has them, and its inlined calls, since `go build -pgo` goes by those.
pub fn pprof(out: &mut dyn Write, export: &Export) -> io::Result<()> {
    let images = export.latest().code.images();
    let mut writer = PprofWriter {
        export,
        side: export.latest(),
        strings: IndexSet::from_iter([String::new()]),
        locations: IndexSet::default(),
        functions: IndexSet::default(),
        go_images: HashSet::from_iter(images.filter_map(|(id, image)| image.is_go().then_some(id))),
    };
    let mut out = BufWriter::new(GzEncoder::new(out, Compression::default()));
    let side = writer.side;
    for group in &side.groups {
        for sample in &side.samples[group.samples.clone()] {
            let part = proto::Profile {
                sample: vec![writer.sample(sample, group.group)],
                ..Default::default()
            };
            out.write_all(&part.encode_to_vec())?;
        }
    }
    let debug_info = export.rows.order.debug_info;
    out.write_all(&writer.tables(debug_info).encode_to_vec())?;
    out.into_inner()?.finish().map(drop)
}

struct PprofWriter<'a> {
    export: &'a Export<'a>,
    side: &'a Side<'a>,
    strings: IndexSet<String>,
    /// The frames of all samples so far. `None` stands for the missing frames of a stack that was
    /// cut short.
    locations: IndexSet<Option<Frame>>,
    /// Each function's name, symbol and file, as indexes into `strings`, and its first line.
    functions: IndexSet<[i64; 4]>,
    go_images: HashSet<ImageId>,
}

impl PprofWriter<'_> {
    fn sample(&mut self, sample: &SelectedSample, group: &Group) -> proto::Sample {
        let (code, selection) = (self.side.code, self.side.code.selection);
        let mut location_id = Vec::new();
        let mut add = |location| location_id.push(id(self.locations.insert_full(location).0));
        let mut stack = sample.stack;
        while let Some((callers, frame)) = selection.profile.stacks.split(stack) {
            if !code.functions_on(stack).is_empty() {
                add(Some(frame));
            }
            stack = callers;
        }
        if stack == StackId::CUT {
            add(None);
        }

        let (column, event) = (
            &selection.columns[sample.column],
            self.side.event_of_column[sample.column],
        );
        let mut value = vec![0; 2 * self.side.events.len()];
        value[2 * event] = signed(sample.count);
        value[2 * event + 1] = signed(sample.count.saturating_mul(column.event.count.max(1)));
        let app = selection.name(sample.app).resolved.display().to_string();
        // The ids are written as text, because readers drop a numeric label that is 0.
        let ids =
            (column.values.iter()).map(|(dimension, value)| (dimension.name(), value.to_string()));
        let of_group = group.key.as_ref().and_then(|key| match key.dimension {
            Dimension::ThreadId => Some((LabelKey::Thread.name(), group.name.clone()?)),
            dimension if dimension.is_in_timeline() => {
                Some((dimension.name(), key.value.to_string()))
            }
            // The column, the values and the application's label tell these already.
            _ => None,
        });
        let label = ids
            .chain(of_group)
            .chain([("application", app)])
            .map(|(key, text)| {
                let (key, text) = (self.string(key), self.string(&text));
                proto::Label { key, text }
            });
        proto::Sample {
            location_id,
            value,
            label: label.collect(),
        }
    }

    /// The message that holds everything but the samples.
    fn tables(mut self, debug_info: bool) -> proto::Profile {
        let mappings = self.mappings(debug_info);
        let locations = std::mem::take(&mut self.locations).into_iter().enumerate();
        let location = locations.map(|(index, frame)| {
            let in_mapping = frame.map(|frame| {
                let mapping = &mappings[&frame.image];
                let within = frame.offset.0 - mapping.file_offset;
                (mapping.id, mapping.memory_start.wrapping_add(within))
            });
            let (mapping_id, address) = in_mapping.unwrap_or_default();
            proto::Location {
                id: id(index),
                mapping_id,
                address,
                line: match frame {
                    Some(frame) => self.lines(frame, debug_info),
                    None => vec![self.line(CUT_SHORT, "", None)],
                },
            }
        });
        let location = location.collect();
        let functions = self.functions.iter().enumerate();
        let function =
            functions.map(
                |(index, &[name, system_name, filename, start_line])| proto::Function {
                    id: id(index),
                    name,
                    system_name,
                    filename,
                    start_line,
                },
            );
        let function = function.collect();

        let sample_type = self.sample_types();
        let mut notes = self.export.selection_lines();
        notes.extend(self.side.notices.iter().map(Notice::to_string));
        notes.extend(self.export.lack_of_stacks().map(str::to_owned));
        let selection = self.side.code.selection;
        let window = selection.scope.window.as_ref();
        let covered = window.map_or(0..u64::MAX, |window| window.covered.clone());
        let runs = selection.profile.runs.iter();
        let runs = runs.map(|run| (run.started.max(covered.start), run.ended.min(covered.end)));
        let durations = runs.clone().map(|(start, end)| {
            window.map_or(end.saturating_sub(start), |window| {
                window.overlap(start..end)
            })
        });
        proto::Profile {
            sample: Vec::new(),
            mapping: mappings.into_values().collect(),
            location,
            function,
            time_nanos: signed(runs.map(|(start, _)| start).min().unwrap_or(0)),
            duration_nanos: signed(durations.fold(0, u64::saturating_add)),
            period_type: Some(sample_type[1].clone()),
            period: signed(self.side.events[0].count.max(1)),
            default_sample_type: sample_type[1].kind,
            sample_type,
            comment: notes.iter().map(|note| self.string(note)).collect(),
            string_table: self.strings.into_iter().collect(),
        }
    }

    fn sample_types(&mut self) -> Vec<proto::ValueType> {
        let types = sample_types(&self.side.events)
            .into_iter()
            .map(|(kind, unit)| {
                let (kind, unit) = (self.string(&kind), self.string(unit));
                proto::ValueType { kind, unit }
            });
        types.collect()
    }

    /// A profile stores offsets, so the images are laid out one after another, each with the
    /// part of it that was sampled. Readers take the first for the program.
    fn mappings(&mut self, debug_info: bool) -> IndexMap<ImageId, proto::Mapping> {
        let selection = self.side.code.selection;
        let mut extents = IndexMap::<_, (u64, u64)>::default();
        for &Frame { image, offset } in self.locations.iter().flatten() {
            let (low, high) = extents.entry(image).or_insert((offset.0, offset.0));
            (*low, *high) = (offset.0.min(*low), offset.0.max(*high));
        }
        let mut by_app = IndexMap::<_, u64>::default();
        for sample in &self.side.samples {
            let sum = by_app.entry(sample.app).or_default();
            *sum = sum.saturating_add(sample.count);
        }
        extents.sort_by_cached_key(|&image, _| {
            let as_app = by_app.get(&selection.name_of(image).id);
            (std::cmp::Reverse(as_app), image)
        });
        let mut limit = 0u64;
        let extents = extents.into_iter().enumerate();
        let mappings = extents.map(|(index, (image, (low, high)))| {
            let file_offset = low - low % MAPPING_ALIGNMENT;
            let size = ((high - file_offset) | (MAPPING_ALIGNMENT - 1)).saturating_add(1);
            let memory_start = limit.saturating_add(MAPPING_ALIGNMENT);
            limit = memory_start.saturating_add(size);
            let build_id = build_id(selection.profile.image(image)).unwrap_or_default();
            let has_lines = debug_info || self.go_images.contains(&image);
            let mapping = proto::Mapping {
                id: id(index),
                memory_start,
                memory_limit: limit,
                file_offset,
                filename: self.string(&selection.name_of(image).resolved.to_string_lossy()),
                build_id: self.string(&build_id),
                has_functions: true,
                has_filenames: has_lines,
                has_line_numbers: has_lines,
            };
            (image, mapping)
        });
        mappings.collect()
    }

    /// The functions at `frame`, innermost first. Each outer one has the line of its inlined call.
    fn lines(&mut self, frame: Frame, debug_info: bool) -> Vec<proto::Line> {
        let (code, frames) = (self.side.code, &self.export.frames);
        let chain = code.functions_at(frame);
        let is_go = self.go_images.contains(&frame.image);
        let mut positions = match chain.first() {
            Some(&id) if debug_info || is_go => {
                code.function(id).symbols().positions_at(frame.offset)
            }
            _ => Vec::new(),
        };
        // Without `--inline`, the chain has only the outermost function.
        let chain = if is_go {
            &chain[..chain.len().min(1)]
        } else {
            chain
        };
        let mut of_chain = positions
            .split_off(positions.len().saturating_sub(chain.len()))
            .into_iter();
        let inlined = positions.iter().filter(|_| is_go);
        let mut lines =
            Vec::from_iter(inlined.map(|at| self.line(&at.function, &at.function, Some(at))));
        lines.extend(chain.iter().rev().map(|&id| {
            let function = code.function(id);
            let name = &frames.list[frames.of_function(0, id)].name;
            let symbol = &function.symbol;
            let symbol = if symbol.is_placeholder {
                ""
            } else {
                &symbol.name
            };
            self.line(name, symbol, of_chain.next().as_ref())
        }));
        lines
    }

    fn line(&mut self, name: &str, symbol: &str, position: Option<&SourcePosition>) -> proto::Line {
        let file = position.and_then(|position| Some(position.at.as_ref()?.file.to_string_lossy()));
        let [name, symbol, file] =
            [name, symbol, &file.unwrap_or_default()].map(|text| self.string(text));
        let first_line = position.map_or(0, |position| position.first_line.into());
        proto::Line {
            function_id: id(self
                .functions
                .insert_full([name, symbol, file, first_line])
                .0),
            line: position.map_or(0, |position| position.line().into()),
        }
    }

    /// pprof prints strings as they are, so they are made fit for a terminal.
    fn string(&mut self, text: &str) -> i64 {
        let text = profile::printable(text).into_owned();
        self.strings.insert_full(text).0 as i64
    }
}

fn id(index: usize) -> u64 {
    index as u64 + 1
}

fn signed(number: u64) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}
