//! Wall-clock profiles of two seconds that are written as text.

use analysis::{NamedCode, Naming, Query, Reach, Request, SampleSelection, SelectionInput};
use profile::{
    Conditions, Context, Event, Frame, Function, Identity, Image, ImageKind, LabelKey, Labels,
    LinkAddr, Offset, Profile, Reading, Run, Series, Slice, StackId, Stamp, Unit,
};
use render::export::JsonFindings;
use symbols::Locator;

use crate::Explained;

const MS: u64 = 1_000_000;
const STARTED: u64 = 1_800_000_000_000 * MS;
const LENGTH: u64 = 2000;

/// A counter that grew by `milliseconds` during the run.
pub fn series(milliseconds: u64) -> Series {
    let (span, amount) = (STARTED..STARTED + LENGTH * MS, milliseconds * MS);
    Series::from_iter([Reading { span, amount }])
}

/// Each line of `text` is `THREAD WHEN MS STATE FRAME...`: in each slice of 20 ms, those threads spent
/// MS milliseconds so. WHEN is `all`, `FROM..TO` or `!FROM..TO`, and STATE may be the kind of a wait.
/// A frame is `FUNCTION` or `IMAGE:FUNCTION`. `KEY=VALUE` is a label, with `~` for a space.
pub fn profile(text: &str, conditions: Conditions) -> Profile {
    let mut profile = Profile::default();
    let event = profile.add_event(Event {
        name: "WALL_CLOCK".into(),
        count: MS,
        unit: Unit::WallTime,
        ..Event::default()
    });
    profile.runs.push(Run {
        started: STARTED,
        ended: STARTED + LENGTH * MS,
        finished: true,
        conditions,
        ..Run::default()
    });
    let context = Context::new(event, profile.add_image(image("app")));
    for line in text.lines().filter(|line| !line.trim().is_empty()) {
        let (settings, words): (Vec<_>, Vec<_>) =
            line.split_whitespace().partition(|w| w.contains('='));
        let [thread, when, count, state, frames @ ..] = &words[..] else {
            panic!("too few words in {line}");
        };
        let mut labels = Labels::from_iter([(LabelKey::Thread, *thread), (LabelKey::Pid, "7")]);
        labels = match *state {
            "running" | "ready" => labels.with(LabelKey::State, *state),
            wait => (labels.with(LabelKey::State, "blocked")).with(LabelKey::Wait, wait),
        };
        for (key, value) in settings.iter().filter_map(|word| word.split_once('=')) {
            labels = labels.with(LabelKey::named(key).unwrap(), value.replace('~', " "));
        }
        let labels = profile.add_labels(&labels);
        let frames = ["libc.so.6:start_thread"].iter().chain(frames);
        let stack = frames.fold(StackId::ROOT, |callers, word| {
            let frame = frame(&mut profile, word);
            profile.stacks.push(callers, frame)
        });
        let (from, to) = (when.trim_start_matches('!').split_once("..")).unwrap_or(("0", "2000"));
        let range = from.parse::<u64>().unwrap()..to.parse().unwrap();
        for at in (0..LENGTH).step_by(20) {
            if range.contains(&at) != when.starts_with('!') {
                let slice = profile.add_slice(Some(Slice::around(STARTED, at * MS)));
                let stamp = Stamp { slice, labels };
                profile.add_cell(context, stack, stamp, count.parse().unwrap());
            }
        }
    }
    profile
}

fn image(name: &str) -> Image {
    let kind = match name {
        "kernel" => ImageKind::Kallsyms,
        _ => ImageKind::File,
    };
    Image::new(format!("/apps/{name}"), kind, Identity::BuildId(vec![1; 4]))
}

fn frame(profile: &mut Profile, word: &str) -> Frame {
    let (library, name) = word.split_once(':').unwrap_or(("app", word));
    let id = profile.add_image(image(library));
    let functions = &profile.image(id).functions;
    let start = 0x100 * functions.iter().take_while(|f| f.name != name).count() as u64;
    let function = Function {
        start: Offset(start),
        size: 0x100,
        address: LinkAddr(start),
        name: name.into(),
    };
    profile.add_frame((image(library), Offset(start), Some(function)))
}

pub fn explain_profile(profile: Profile) -> Explained {
    let query = &Query::new(Request::parse(&[], |_| None).unwrap().first);
    let locator = &Locator::new(Default::default(), &[]).unwrap();
    let selection = SampleSelection::new(SelectionInput {
        profile,
        scope: Default::default(),
        query,
        locator,
    });
    let naming = Naming {
        reach: Reach::Stacks,
        ..Naming::default()
    };
    let explanation = analysis::findings::explain(&NamedCode::new(&selection, locator, &naming));
    Explained::from_json(&serde_json::to_value(JsonFindings::new(explanation, &[])).unwrap())
}

/// The explanation of [`profile`], on a host with nothing to tell.
pub fn explain(text: &str) -> Explained {
    explain_profile(profile(text, Conditions::default()))
}
