//! The rings of 256 CPUs at 1 kHz with copied stacks, through the decoder and the aggregator.
//!
//! The program is x86-64's, with 20,000 functions and real call-frame information. Each stack has
//! 32 frames in about 4 kB, and is one of 2,000.

use std::fmt::Write;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use decode::{Aggregator, Change, Config, Layout, Nameless, ThreadId};
use object::{Object, ObjectSection};
use perf_event_open_sys::bindings::{PERF_SAMPLE_REGS_USER, PERF_SAMPLE_STACK_USER};
use profile::{Event, EventId, Identity, Image, ImageKind, Offset, Profile, RuntimeAddr, StackId};
use unwind::{Backing, Code, ImageBytes, Mapping};

use crate::{Dice, decoder};

const CPUS: u32 = 256;
const FUNCTIONS: u64 = 20_000;
const FUNCTION_SIZE: u64 = 16;
const STACKS: u64 = 2000;
const DEPTH: u64 = 32;
const BASE: u64 = 0x40_0000;
/// The kernel's registers of x86-64 that are sampled, and the positions of two among them.
const REGISTERS: usize = 17;
const SP: usize = 7;
const IP: usize = 8;
const SAMPLES_A_PASS: u64 = 30;
const PASSES: u64 = 100;
const PASSES_A_CHECKPOINT: u64 = 25;

/// The words of a function's frame, with its return address.
fn frame_words(function: u64) -> u64 {
    4 + function % 24
}

/// Replays the host with so many `threads` beside the one that counts.
pub fn samples_a_second(library: &Path, threads: usize) -> Result<f64> {
    let bytes = assemble(library)?;
    let text = object::File::parse(&*bytes)?
        .section_by_name(".text")
        .and_then(|s| s.file_range());
    let (offset, size) = text.context("the library has no code")?;
    let image = Image::new(library, ImageKind::File, Identity::Unrecorded);
    let mapping = Mapping {
        start: RuntimeAddr(BASE),
        end: RuntimeAddr(BASE + size),
        offset: Offset(offset),
        code: Code::new(Backing::Image(image, ImageBytes::Bytes(bytes)), 0, None),
    };
    let mut aggregator = Aggregator::new(Config {
        events: vec![Event::default()],
        ..Config::default()
    });
    for pid in 1..=CPUS {
        let mapping = mapping.clone();
        aggregator.change(0, ThreadId::main(pid), Change::Exec { name: None });
        aggregator.change(0, ThreadId::main(pid), Change::Map(mapping));
    }
    aggregator.settle(0);
    aggregator.unwind_on(threads);
    let mut decoder = decoder(Layout {
        user_registers: unwind::register_mask().unwrap_or(0),
        ..Layout::usual(PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER)
    });
    let mut dice = Dice(1);
    let rings = Vec::from_iter((1..=CPUS).map(|pid| ring(pid, &mut dice)));

    let (began, mut batches) = (Instant::now(), Vec::new());
    for pass in 1..=PASSES {
        aggregator.has_all_changes(2);
        for (cpu, ring) in (0..).zip(&rings) {
            aggregator.samples_in(ring, cpu, &mut decoder);
        }
        aggregator.settle(2);
        batches.extend((pass % PASSES_A_CHECKPOINT == 0).then(|| aggregator.take_batch()));
    }
    let spent = began.elapsed();

    let mut profile = Profile::default();
    (batches.iter()).for_each(|batch| batch.add_to(&mut profile, EventId(0), &mut Nameless));
    let samples = PASSES * SAMPLES_A_PASS * u64::from(CPUS);
    let is_whole = |stack| profile.stacks.frames(stack).count() as u64 == DEPTH;
    ensure!(
        profile.total() == samples
            && profile.samples().all(|sample| is_whole(sample.stack))
            && profile.stacks.iter().all(|(_, on, _)| on != StackId::CUT),
        "samples or frames are missing"
    );
    Ok(samples as f64 / spent.as_secs_f64())
}

fn assemble(library: &Path) -> Result<Vec<u8>> {
    if !library.exists() {
        let (mut text, source) = (String::new(), library.with_extension("s"));
        for function in 0..FUNCTIONS {
            let size = 8 * frame_words(function);
            writeln!(
                text,
                ".cfi_startproc; .cfi_def_cfa_offset {size}; .cfi_offset rbx, -16; \
                 .cfi_offset rbp, -24; .cfi_offset r12, -32; .skip {FUNCTION_SIZE}; .cfi_endproc"
            )?;
        }
        std::fs::write(&source, text)?;
        let mut cc = Command::new("cc");
        let built = cc
            .args(["-shared", "-nostdlib", "-o"])
            .args([library, &source]);
        ensure!(built.status()?.success(), "cannot assemble the library");
    }
    Ok(std::fs::read(library)?)
}

fn ring(pid: u32, dice: &mut Dice) -> Vec<u8> {
    let mut bytes = Vec::new();
    for _ in 0..SAMPLES_A_PASS {
        // Two stacks share more of their frames the further out these are.
        let number = dice.below(STACKS);
        let function =
            |outward: u64| ((number >> (outward / 3)) * DEPTH + outward) * 7919 % FUNCTIONS;
        let address = |outward| BASE + function(outward) * FUNCTION_SIZE + 8;
        let mut stack = Vec::new();
        for outward in 0..DEPTH {
            stack.extend((1..frame_words(function(outward))).map(|_| 7));
            stack.push(if outward + 1 < DEPTH {
                address(outward + 1)
            } else {
                0
            });
        }
        let mut registers = [0; REGISTERS];
        (registers[SP], registers[IP]) = (1 << 40, address(0));
        let (task, size) = (
            u64::from(pid) << 32 | u64::from(pid),
            8 * stack.len() as u64,
        );
        let (time, source, abi_64) = (1, 1, 2);
        let head = [address(0), task, time, source, abi_64];
        let words = [&head[..], &registers, &[size], &stack, &[size]].concat();
        let (kind, user_mode) = (9_u32, 2_u16);
        bytes.extend(kind.to_ne_bytes());
        bytes.extend(
            [user_mode, 8 + 8 * words.len() as u16]
                .map(u16::to_ne_bytes)
                .concat(),
        );
        bytes.extend(words.into_iter().flat_map(u64::to_ne_bytes));
    }
    bytes
}
