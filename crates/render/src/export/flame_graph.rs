//! A flame graph as SVG, drawn by inferno from folded stacks.
//!
//! Folding takes time in the square of a stack's depth, so what would not be drawn is cut first.

use std::io::{self, BufWriter, Write};
use std::ops::Range;

use analysis::{Dimension, event_title};
use inferno::flamegraph::color::{BackgroundColor, Color, PaletteMap, StrokeColor};
use inferno::flamegraph::{Direction, Options, TextTruncateDirection};
use profile::Latency;

use super::folded::FoldedLines;
use super::forest::Forest;
use super::frames::{CodeOrigin, ExportFrame, FrameKind};
use super::samples::Export;
use crate::HashMap;
use crate::xml::xml_text;

/// Frames with less than this share of the samples are left out.
const NARROWEST_PERCENT: f64 = 0.01;
const DEEPEST: u16 = 512;
const DEEPER: &str = "[deeper frames]";
/// The length of the frame of an interval that starts after some days.
const LONGEST_NUMBERED: usize = "time:999999.999".len();

// Printable names hold no control characters, so two of them can carry a name through inferno.
/// Goes around each name, which then cannot pass for a comment, a count or an annotation. It also
/// sorts `f` and `f;g` together, where `f2` would come between them and split f's box.
const FENCE: char = '\u{1}';
const SEMICOLON: char = '\u{2}';
/// Sixteen more are the digits of a number that sorts a frame.
const SORTING_DIGITS: Range<u8> = 0x0e..0x1e;

/// Draws the samples of one event, of which there must be some. A comparison has the widths of
/// the later profile, and colours for the change in each frame's own share.
pub fn flame_graph(out: &mut dyn Write, export: &Export) -> io::Result<()> {
    let forest = Forest::new(export);
    let lines = FoldedLines::new(export, &forest);
    let drawn = drawn_parts(&forest, &lines);
    let mut by_part = HashMap::<_, [u64; 2]>::default();
    let add = |sums: &mut [u64; 2], [before, count]: [u64; 2]| {
        *sums = [
            sums[0].saturating_add(before),
            sums[1].saturating_add(count),
        ];
    };
    for (line, part) in lines.list.iter().zip(drawn) {
        let sums = by_part.entry((line.column, part)).or_default();
        add(sums, [line.before, line.count]);
    }

    // Functions of one name in two images are one box. Their lines are added up, because inferno
    // takes a box's change from one line only.
    let mut by_path = HashMap::<_, [u64; 2]>::default();
    let frames = export.frames.list.values();
    let mut colours = PaletteMap::default();
    let names = frames.map(|frame| coloured(export, frame, &mut colours));
    let names: Vec<_> = names.collect();
    for (
        (
            column,
            DrawnPart {
                stack, is_too_deep, ..
            },
        ),
        counts,
    ) in by_part
    {
        let mut path: Vec<_> = lines.column_frames[column]
            .iter()
            .map(|id| fenced(id))
            .collect();
        path.extend(
            forest
                .path(stack as usize)
                .map(|frame| names[frame].clone()),
        );
        path.extend(is_too_deep.then(|| fenced(DEEPER)));
        add(by_path.entry(path.join(";")).or_default(), counts);
    }
    drop(forest);
    let folded = by_path.into_iter();
    let folded: Vec<_> = (folded.map(|(path, n)| format!("{path} {}", lines.counts(n)))).collect();

    let mut options = options(export, &mut colours);
    let folded = folded.iter().map(String::as_str);
    // inferno writes each attribute in pieces.
    let mut out = BufWriter::new(Unfenced(out));
    inferno::flamegraph::from_lines(&mut options, folded, &mut out)?;
    out.flush()
}

/// Turns names back into what they were before [`fenced`], on their way out.
struct Unfenced<'a>(&'a mut dyn Write);

impl Write for Unfenced<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let kept = bytes
            .iter()
            .filter(|&&byte| byte != FENCE as u8 && !SORTING_DIGITS.contains(&byte));
        let restored = kept.map(|&byte| if byte == SEMICOLON as u8 { b';' } else { byte });
        self.0.write_all(&Vec::from_iter(restored))?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// The longest part of a stack that is drawn.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct DrawnPart {
    stack: u32,
    depth: u16,
    /// Whether the rest is left out for its depth, and not for being narrow.
    is_too_deep: bool,
}

/// The drawn part of each line's stack.
fn drawn_parts(forest: &Forest, lines: &FoldedLines) -> Vec<DrawnPart> {
    let mut totals = vec![0.0; forest.parents.len()];
    for line in &lines.list {
        totals[line.stack] += line.count as f64;
    }
    for stack in (1..totals.len()).rev() {
        totals[forest.parent(stack)] += totals[stack];
    }
    let narrowest = totals[0] * NARROWEST_PERCENT / 100.0;
    let mut drawn = Vec::with_capacity(totals.len());
    drawn.push(DrawnPart::default());
    for (stack, &parent) in (0..).zip(&forest.parents).skip(1) {
        drawn.push(match drawn[parent as usize] {
            part if part.stack != parent => part,
            part if part.depth == DEEPEST => DrawnPart {
                is_too_deep: true,
                ..part
            },
            // The first narrow frame stays, or its samples would count as its caller's own.
            part if totals[parent as usize] < narrowest => part,
            part => DrawnPart {
                stack,
                depth: part.depth + 1,
                is_too_deep: false,
            },
        });
    }
    lines.list.iter().map(|line| drawn[line.stack]).collect()
}

/// The frame's name for inferno. Kernel and JIT code get the page's blue and green, under an
/// annotation that inferno does not show.
fn coloured(export: &Export, frame: &ExportFrame, colours: &mut PaletteMap) -> String {
    if frame.kind == FrameKind::Group && export.group_by().is_some_and(Dimension::has_own_order) {
        if let Some(bucket) = frame.name.strip_prefix("latency:").and_then(Latency::parse) {
            let all = std::iter::successors(Some(Latency::of(0)), |bucket| bucket.next());
            let rank = all.take_while(|&shorter| shorter < bucket).count() as u8;
            let digits =
                [rank / 16, rank % 16].map(|digit| char::from(SORTING_DIGITS.start + digit));
            return String::from_iter(digits) + &fenced(&frame.name);
        }
        // inferno sorts by name, and a longer number must not come before a shorter one.
        let padding = LONGEST_NUMBERED.saturating_sub(frame.name.len());
        return FENCE.to_string().repeat(padding) + &fenced(&frame.name);
    }
    let image = frame.image.filter(|_| frame.kind != FrameKind::Application);
    let shade = 5 * (frame.name.len() % 7) as u8;
    let (annotation, colour) = match image.map(|image| export.frames.images[image].origin) {
        Some(CodeOrigin::Kernel) => ("_[k]", Color::new(125 + shade, 175 + shade, 245)),
        Some(CodeOrigin::Jit) => ("_[j]", Color::new(110 + shade, 210, 120 + shade)),
        _ => return fenced(&frame.name),
    };
    let name = fenced(&frame.name) + annotation;
    colours.insert(&name, colour);
    name
}

fn fenced(name: &str) -> String {
    format!(
        "{FENCE}{}{FENCE}",
        xml_text(name).replace(';', &SEMICOLON.to_string())
    )
}

fn options<'a>(export: &Export, colours: &'a mut PaletteMap) -> Options<'a> {
    let events = export.sides.iter().flat_map(|side| &side.events);
    let events: Vec<_> = events.map(|event| event_title(event)).collect();
    let legend = "Widths are the later profile's; red frames grew in their own share, blue shrank";
    let notes = [
        (export.sides.len() > 1).then_some(legend),
        export.lack_of_stacks(),
    ];
    let scope = export.selection_lines();
    let scope = scope.iter().map(String::as_str);
    let notes: Vec<_> = scope.chain(notes.into_iter().flatten()).collect();
    let mut options = Options::default();
    options.title = xml_text(&events.join(" \u{2192} "));
    options.subtitle = (!notes.is_empty()).then(|| xml_text(&notes.join("; ")));
    options.bgcolors = Some(BackgroundColor::Grey);
    // A browser starts at the top, where an upright graph has only its few deepest stacks.
    options.direction = Direction::Inverted;
    // Frames that did not change are white.
    options.stroke_color = match export.sides.len() {
        1 => StrokeColor::None,
        _ => "#cccccc".parse().expect("it is a colour"),
    };
    options.deterministic = true;
    options.palette_map = Some(colours);
    options.min_width = NARROWEST_PERCENT;
    options.text_truncate_direction = TextTruncateDirection::Right;
    options
}
