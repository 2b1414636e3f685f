//! Profiles that are written as text, and short ways from one to a report.

use std::ffi::OsString;
use std::io::{self, Write};

use analysis::view::SymbolList;
use analysis::{
    Arcs, NamedCode, Naming, Query, Reach, Request, SampleSelection, Scope, SelectionInput,
    SpecificationError,
};
use profile::{
    Context, Event, Frame, Function, Identity, Image, ImageKind, LinkAddr, Offset, Profile,
    StackId, Unit,
};
use symbols::{Locator, Search};

/// Two applications that share a library, with 1,000 samples.
pub const OFFICE: &str = "editor main draw 400; editor main draw libz:pack 200; editor main 100;
                          mailer main send libz:pack 250; mailer main send 50";

/// The profile that `text` describes. Its entries are `APP FRAME... COUNT`, between semicolons.
///
/// A frame is `FUNCTION` or `LIBRARY:FUNCTION`, and `?` is code without a name. The functions of
/// an image lie 0x100 bytes apart, in the order of their first mention, and a frame is 8 bytes
/// into its function. An entry may also hold `cut`, and settings such as `tid=7`.
pub fn profile(text: &str) -> Profile {
    let mut profile = Profile::default();
    for entry in text.split(';') {
        let (settings, words): (Vec<_>, Vec<_>) =
            (entry.split_whitespace()).partition(|word| word.contains('=') || *word == "cut");
        let setting =
            |name| (settings.iter()).find_map(|s| s.strip_prefix(name)?.strip_prefix('='));
        let number = |name| setting(name).map(|value| value.parse::<u32>().unwrap());
        let [app, frames @ .., count] = &words[..] else {
            panic!("no application or no count in {entry}");
        };
        let image = |name| {
            let identity = Identity::BuildId(vec![number("build").unwrap_or(1) as u8; 4]);
            Image::new(format!("/apps/{name}"), ImageKind::File, identity)
        };
        let event = profile.add_event(Event {
            name: setting("event").unwrap_or("TIMER").into(),
            unit: match setting("event") {
                None => Unit::CpuTime,
                Some("WALL_CLOCK") => Unit::WallTime,
                Some(_) => Unit::Events,
            },
            count: number("count").unwrap_or(1000).into(),
            unit_mask: number("mask").unwrap_or(0),
            excludes_kernel: setting("only") == Some("user"),
            excludes_user: setting("only") == Some("kernel"),
            ..Event::default()
        });
        let context = Context {
            tgid: number("tgid"),
            tid: number("tid"),
            cpu: number("cpu"),
            ..Context::new(event, profile.add_image(image(*app)))
        };
        let mut stack = [StackId::ROOT, StackId::CUT][usize::from(settings.contains(&"cut"))];
        for name in frames {
            let (library, name) = name.split_once(':').unwrap_or((app, name));
            let frame = frame_in(&mut profile, image(library), name);
            stack = profile.stacks.push(stack, frame);
        }
        profile.add_samples(context, stack, count.parse().unwrap());
    }
    profile
}

fn frame_in(profile: &mut Profile, image: Image, name: &str) -> Frame {
    let id = profile.copy_image(&image);
    let functions = &profile.image(id).functions;
    let index = functions.iter().take_while(|f| f.name != name).count();
    let start = 0x100 * (index as u64 + 1);
    let function = Function {
        start: Offset(start),
        size: 0x100,
        address: LinkAddr(0x40_0000 + start),
        name: name.into(),
    };
    profile.add_frame(match name {
        "?" => (image, Offset(8), None),
        _ => (image, Offset(start + 8), Some(function)),
    })
}

pub fn request(words: &str) -> Result<Request, SpecificationError> {
    let words = Vec::from_iter(words.split_whitespace().map(OsString::from));
    Request::parse(&words, |_| None)
}

pub fn locator() -> Locator {
    Locator::new(Search::default(), &[]).unwrap()
}

/// The plain query for the specification `words`.
pub fn query(words: &str) -> Query {
    Query::new(request(words).unwrap().first)
}

pub fn select(mut profile: Profile, query: &Query) -> SampleSelection {
    let (scope, _) = Scope::cut(&query.spec, &mut [&mut profile], 0).unwrap();
    SampleSelection::new(SelectionInput {
        profile,
        scope,
        query,
        locator: &locator(),
    })
}

/// All samples and arcs of the profile `text`.
pub fn whole(text: &str) -> SampleSelection {
    select(
        profile(text),
        &Query {
            arcs: Arcs::Always,
            ..query("")
        },
    )
}

/// All samples of the profile `text`, with all merged that can be.
pub fn merged(text: &str) -> SampleSelection {
    select(profile(text), &query("").merging_all())
}

/// Names whole stacks.
pub fn named(selection: &SampleSelection) -> NamedCode<'_> {
    let naming = Naming {
        reach: Reach::Stacks,
        ..Naming::default()
    };
    NamedCode::new(selection, &locator(), &naming)
}

/// Each row's function, and its count in the first column.
pub fn rows<'a>(list: &'a SymbolList) -> Vec<(&'a str, u64)> {
    let rows = list.rows.iter();
    Vec::from_iter(rows.map(|row| (row.function.name(), row.weight().get(0))))
}

pub fn written(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Vec<u8> {
    let mut bytes = Vec::new();
    write(&mut bytes).unwrap();
    bytes
}

pub fn printed(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> String {
    String::from_utf8(written(write)).unwrap()
}
