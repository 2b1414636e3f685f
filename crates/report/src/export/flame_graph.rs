//! A flame graph as SVG, drawn by inferno from folded stacks.
//!
//! Folding takes time in the square of a stack's depth, so what would not be drawn is cut first.

use std::io::{self, Write};

use inferno::flamegraph::color::{BackgroundColor, MultiPalette, Palette, StrokeColor};
use inferno::flamegraph::{Direction, Options, TextTruncateDirection};

use super::folded::Lines;
use super::forest::Forest;
use super::frames::{Frame, Kind, Origin};
use super::{Export, event_title};
use crate::HashMap;

/// Frames with less than this share of the samples are left out.
const NARROWEST_PERCENT: f64 = 0.01;
const DEEPEST: usize = 512;
const DEEPER: &str = "[deeper frames]";

// Printable names hold no control characters, so two of them can carry a name through inferno.
/// Goes around each name, which then cannot pass for a comment, a count or an annotation. It also
/// sorts `f` and `f;g` together, where `f2` would come between them and split f's box.
const FENCE: &str = "\u{1}";
const SEMICOLON: &str = "\u{2}";

/// Draws the samples of one event, of which there must be some. A comparison has the widths of
/// the later profile, and colours for the change in each frame's own share.
pub fn flame_graph(out: &mut dyn Write, export: &Export) -> io::Result<()> {
    let forest = Forest::new(export);
    let lines = Lines::new(export, &forest);
    let drawn = drawn_parts(&forest, &lines);
    let mut by_part = HashMap::<_, [u64; 2]>::default();
    let add = |sums: &mut [u64; 2], [before, count]: [u64; 2]| {
        *sums = [
            sums[0].saturating_add(before),
            sums[1].saturating_add(count),
        ];
    };
    for line in &lines.list {
        let sums = by_part.entry((line.task, drawn[line.stack])).or_default();
        add(sums, [line.before, line.count]);
    }

    // Namesakes in two images are one box, and inferno takes a box's change from one line only.
    let mut by_path = HashMap::<_, [u64; 2]>::default();
    let frames = export.frames.list.values();
    let names: Vec<_> = frames.map(|frame| annotated(export, frame)).collect();
    for ((task, (stack, is_deeper)), counts) in by_part {
        let mut path: Vec<_> = lines.tasks[task].iter().map(|id| fenced(id)).collect();
        path.extend(forest.path(stack).map(|frame| names[frame].clone()));
        path.extend(is_deeper.then(|| fenced(DEEPER)));
        add(by_path.entry(path.join(";")).or_default(), counts);
    }
    let folded = by_path.into_iter();
    let folded: Vec<_> = (folded.map(|(path, n)| format!("{path} {}", lines.counts(n)))).collect();

    let mut svg = Vec::new();
    let folded = folded.iter().map(String::as_str);
    inferno::flamegraph::from_lines(&mut options(export), folded, &mut svg)?;
    let svg = String::from_utf8_lossy(&svg);
    out.write_all(svg.replace(FENCE, "").replace(SEMICOLON, ";").as_bytes())
}

/// For each stack, the longest part of it that is drawn, and whether the rest is too deep.
fn drawn_parts(forest: &Forest, lines: &Lines) -> Vec<(usize, bool)> {
    let mut totals = vec![0.0; forest.parents.len()];
    for line in &lines.list {
        totals[line.stack] += line.count as f64;
    }
    for stack in (1..totals.len()).rev() {
        totals[forest.parents[stack]] += totals[stack];
    }
    let narrowest = totals[0] * NARROWEST_PERCENT / 100.0;
    let (mut drawn, mut depths) = (vec![(0, false)], vec![0]);
    for (stack, &parent) in forest.parents.iter().enumerate().skip(1) {
        depths.push(depths[parent] + 1);
        drawn.push(match drawn[parent] {
            (outer, _) if depths[stack] > DEEPEST && outer == parent => (parent, true),
            part if part.0 != parent => part,
            // The first narrow frame stays, or its samples would count as its caller's own.
            part if totals[parent] < narrowest => part,
            _ => (stack, false),
        });
    }
    drawn
}

fn annotated(export: &Export, frame: &Frame) -> String {
    let image = frame.image.filter(|_| frame.kind != Kind::Application);
    let annotation = match image.map(|image| export.frames.images[image].origin) {
        Some(Origin::Kernel) => "_[k]",
        Some(Origin::Jit) => "_[j]",
        _ => "",
    };
    fenced(&frame.name) + annotation
}

fn fenced(name: &str) -> String {
    format!("{FENCE}{}{FENCE}", xml_text(name).replace(';', SEMICOLON))
}

/// XML cannot hold these two characters even escaped.
fn xml_text(text: &str) -> String {
    profile::printable(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

fn options(export: &Export) -> Options<'static> {
    let events = export.sides.iter().flat_map(|side| &side.events);
    let events: Vec<_> = events.map(|(event, _)| event_title(event)).collect();
    let colours = "Widths are the later profile's; red frames grew in their own share, blue shrank";
    let notes = [
        (export.sides.len() > 1).then_some(colours),
        export.lack_of_stacks(),
    ];
    let notes: Vec<_> = notes.into_iter().flatten().collect();
    let mut options = Options::default();
    options.title = xml_text(&events.join(" \u{2192} "));
    options.subtitle = (!notes.is_empty()).then(|| notes.join("; "));
    options.colors = Palette::Multi(MultiPalette::Java);
    options.bgcolors = Some(BackgroundColor::Grey);
    // A browser starts at the top, where an upright graph has only its few deepest stacks.
    options.direction = Direction::Inverted;
    // Frames that did not change are white.
    options.stroke_color = match export.sides.len() {
        1 => StrokeColor::None,
        _ => "#cccccc".parse().expect("it is a colour"),
    };
    options.deterministic = true;
    options.min_width = NARROWEST_PERCENT;
    options.text_truncate_direction = TextTruncateDirection::Right;
    options
}
