//! Benchmarks at sizes that no test machine reaches. `cargo xtask bench` runs them.

mod replay;
mod session;

use anyhow::{Result, bail};

fn main() -> Result<()> {
    let args: Vec<_> = std::env::args().skip(1).collect();
    match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["replay", depth] => println!("{}", replay::samples_a_second(depth.parse()?)?),
        ["session", dir, stacks, images] => {
            session::write(dir.as_ref(), stacks.parse()?, images.parse()?)?
        }
        _ => bail!("usage: synthetic replay DEPTH | synthetic session DIR STACKS IMAGES"),
    }
    Ok(())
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
