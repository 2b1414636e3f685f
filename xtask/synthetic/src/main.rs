//! Benchmarks at sizes that no test machine reaches. `cargo xtask bench` runs them.

mod history;
mod long_loop;
mod replay;
mod rotation;
mod session;
mod unwinding;

use anyhow::{Result, bail};
use decode::{Decoder, Dialect, Layout, OpenEvent, Role};
use profile::Event;

const SECOND: u64 = 1_000_000_000;
/// When each run starts, in nanoseconds since 1970.
const STARTED: u64 = 1_700_000_000 * SECOND;

fn main() -> Result<()> {
    let args: Vec<_> = std::env::args().skip(1).collect();
    match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["replay", depth] => println!("{}", replay::samples_a_second(depth.parse()?)?),
        ["session", dir, stacks, images] => {
            session::write(dir.as_ref(), stacks.parse()?, images.parse()?)?
        }
        ["history", dir, sessions, samples] => {
            history::sessions(dir.as_ref(), sessions.parse()?, samples.parse()?)?
        }
        ["runs", file, runs] => history::runs(file.as_ref(), runs.parse()?)?,
        ["threads", file, threads] => history::threads(file.as_ref(), threads.parse()?)?,
        ["loop", dir, seconds, hertz] => {
            long_loop::record(dir.as_ref(), seconds.parse()?, hertz.parse()?)?
        }
        ["rotate", dir, program, days, minutes, kept] => {
            let lengths = [days.parse()?, minutes.parse()?, kept.parse()?];
            rotation::record(dir.as_ref(), program.as_ref(), lengths)?
        }
        ["unwind", library, threads] => {
            let rate = unwinding::samples_a_second(library.as_ref(), threads.parse()?)?;
            println!("{rate}")
        }
        _ => bail!(
            "usage: synthetic replay DEPTH | session DIR STACKS IMAGES | loop DIR SECONDS HZ | \
             rotate DIR PROGRAM DAYS MINUTES KEPT_DAYS | unwind LIBRARY THREADS | \
             history DIR SESSIONS SAMPLES | runs FILE RUNS | threads FILE THREADS"
        ),
    }
    Ok(())
}

fn timer(count: u64) -> Event {
    Event {
        name: "TIMER".into(),
        unit: profile::Unit::CpuTime,
        count,
        ..Event::default()
    }
}

/// The decoder of a ring with one event.
fn decoder(layout: Layout) -> Decoder {
    let event = OpenEvent {
        role: Role::default(),
        layout,
        sources: Vec::new(),
    };
    Decoder::new(Dialect::default(), vec![event]).expect("one event needs no id")
}

/// Numbers that look random and are the same in every run.
struct Dice(u64);

impl Dice {
    fn below(&mut self, limit: u64) -> u64 {
        self.0 = self
            .0
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1);
        (self.0 >> 33) % limit
    }
}
