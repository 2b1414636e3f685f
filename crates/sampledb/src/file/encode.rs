//! A profile as the body of one block. `decode` is its mirror.

use std::os::unix::ffi::OsStrExt;

use profile::{
    Books, Context, Event, Frame, Functions, Identity, Image, ImageKind, Language, Profile, Run,
    Unplaced,
};

use super::limits::{MAX_EVENTS, MAX_SETTINGS};
use super::wire::{UNITS, Writer, tag};
use super::{conditions, timeline};

pub fn block(profile: &Profile) -> Vec<u8> {
    let mut out = Writer::default();
    events(&mut out, profile);
    out.section(tag::IMAGES, |out| {
        out.list(profile.images(), |out, (_, i)| image(out, i, &i.functions));
    });
    out.section(tag::STACKS, |out| {
        out.list(profile.stacks.iter(), |out, (stack, callers, innermost)| {
            // The two empty stacks stand for themselves; other callers are mostly close by.
            out.number(match callers.index() {
                empty @ 0..2 => empty as u64,
                index => (stack.index() - index + 1) as u64,
            });
            frame(out, innermost);
        });
    });
    out.section(tag::SAMPLES, |out| samples(out, profile));
    arcs(&mut out, profile);
    runs(&mut out, profile);
    books(&mut out, profile);
    if profile.cells().next().is_some() {
        out.section(tag::TIMELINE, |out| timeline::write(out, profile));
    }
    conditions(&mut out, profile);
    out.0
}

pub fn events(out: &mut Writer, profile: &Profile) {
    out.section(tag::EVENTS, |out| {
        out.list(profile.events(), |out, (_, e)| event(out, e));
    });
}

pub fn images_without_functions(out: &mut Writer, profile: &Profile) {
    let none = Functions::default();
    out.section(tag::IMAGES, |out| {
        out.list(profile.images(), |out, (_, i)| image(out, i, &none));
    });
}

pub fn arcs(out: &mut Writer, profile: &Profile) {
    out.section(tag::ARCS, |out| {
        out.list(profile.loose_arcs(), |out, (arc, count)| {
            context(out, arc.context);
            frame(out, arc.caller);
            frame(out, arc.callee);
            out.number(count);
        });
    });
}

pub fn runs(out: &mut Writer, profile: &Profile) {
    out.section(tag::RUNS, |out| out.list(&profile.runs, run));
}

pub fn books(out: &mut Writer, profile: &Profile) {
    out.section(tag::BOOKS, |out| tallies(out, &profile.books));
}

pub fn conditions(out: &mut Writer, profile: &Profile) {
    let all = || profile.runs.iter().map(|run| &run.conditions);
    if all().any(|conditions| *conditions != Default::default()) {
        out.section(tag::CONDITIONS, |out| out.list(all(), conditions::write));
    }
}

fn event(out: &mut Writer, event: &Event) {
    out.text(&event.name);
    out.number(event.count);
    out.number(event.unit_mask);
    out.optional(event.code);
    out.text(&event.description);
    out.text(&event.mask_description);
    out.text(event.stands_in_for.as_deref().unwrap_or_default());
    out.number(event.excludes_kernel);
    out.number(event.excludes_user);
    out.text(&event.cpu.id);
    out.text(&event.cpu.name);
    out.number(event.cpu.mhz.to_bits());
    out.number(UNITS.iter().take_while(|&&unit| unit != event.unit).count() as u64);
}

fn image(out: &mut Writer, image: &Image, functions: &Functions) {
    out.bytes(image.path.as_os_str().as_bytes());
    match &image.kind {
        ImageKind::File => out.number(0u8),
        ImageKind::Vmlinux => out.number(1u8),
        ImageKind::Kallsyms => out.number(2u8),
        ImageKind::Module => out.number(3u8),
        ImageKind::NoVmlinux => out.number(4u8),
        ImageKind::Vdso => out.number(5u8),
        ImageKind::Anonymous {
            label,
            tgid,
            start,
            last,
        } => {
            out.number(6u8);
            out.text(label);
            out.number(*tgid);
            out.number(start.0);
            out.number(last.0);
        }
        ImageKind::Jit { tgid } => {
            out.number(7u8);
            out.number(*tgid);
        }
        ImageKind::Source(Language::Python) => out.number(8u8),
        ImageKind::Source(Language::Java) => out.number(9u8),
    }
    identity(out, &image.identity);
    out.number(image.mtime);
    let mut previous = 0;
    out.list(functions.iter(), |out, function| {
        out.number(function.start.0 - previous);
        out.number(function.size);
        out.number(function.address.0);
        out.text(&function.name);
        previous = function.start.0;
    });
}

fn identity(out: &mut Writer, identity: &Identity) {
    match identity {
        Identity::BuildId(id) => {
            out.number(0u8);
            out.bytes(id);
        }
        Identity::SizeAndTime { size, mtime } => {
            out.number(1u8);
            out.number(*size);
            out.number(*mtime);
        }
        Identity::Unrecorded => out.number(2u8),
        Identity::Unavailable => out.number(3u8),
    }
}

/// A checksum of the path and the identity of `image`.
pub fn image_key(image: &Image) -> u32 {
    let mut out = Writer::default();
    out.bytes(image.path.as_os_str().as_bytes());
    identity(&mut out, &image.identity);
    crc32fast::hash(&out.0)
}

fn frame(out: &mut Writer, frame: Frame) {
    out.number(frame.image.0);
    out.number(frame.offset.0);
}

pub fn context(out: &mut Writer, context: Context) {
    out.number(context.event.0);
    out.number(context.app.0);
    out.optional(context.tgid);
    out.optional(context.tid);
    out.optional(context.cpu);
}

fn samples(out: &mut Writer, profile: &Profile) {
    out.list(profile.samples_by_context(), |out, (of, counts)| {
        context(out, of);
        let mut previous = 0;
        out.list(counts, |out, (stack, count)| {
            out.number((stack.index() - previous) as u64);
            out.number(count);
            previous = stack.index();
        });
    });
}

fn run(out: &mut Writer, run: &Run) {
    out.number(run.started);
    out.number(run.ended);
    out.number(run.finished);
    out.text(&run.host);
    out.list(
        run.settings().iter().take(MAX_SETTINGS),
        |out, (name, value)| {
            out.text(name);
            out.text(value);
        },
    );
}

fn tallies(out: &mut Writer, books: &Books) {
    out.number(books.received);
    out.number(books.lost_by_kernel);
    out.number(books.driver_overflows);
    out.list(&books.unplaced, |out, (reason, &count)| {
        out.number(match reason {
            Unplaced::Other => 0u8,
            Unplaced::NoMapping => 1,
            Unplaced::TaskUnknown => 2,
            Unplaced::GuestMode => 3,
        });
        out.number(count);
    });
    let throttled = books.throttled.iter().take(MAX_EVENTS);
    out.list(throttled, |out, name| out.text(name));
    out.list(&books.coverage, |out, (event, coverage)| {
        out.number(event.0);
        out.number(coverage.counted);
        out.number(coverage.sampled);
    });
}
