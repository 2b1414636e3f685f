//! LLVM's sample profile, in its text form.

use std::cmp::Reverse;
use std::io::{self, Write};

use analysis::view::{BodyCounts, BodyPlace, Executions};

/// Writes the functions that have samples, the hottest first.
pub fn llvm_profile(out: &mut dyn Write, executions: &Executions) -> io::Result<()> {
    let mut functions = Vec::from_iter(&executions.functions);
    functions.retain(|(_, body)| body.total > 0);
    functions.sort_by_key(|(_, body)| Reverse(body.total));
    for (name, body) in functions {
        writeln!(out, "{name}:{}:{}", body.total, body.entries)?;
        write_body(out, body, 1)?;
    }
    Ok(())
}

/// A line without samples is written too: LLVM takes it for cold, and guesses for a missing one.
fn write_body(out: &mut dyn Write, body: &BodyCounts, depth: usize) -> io::Result<()> {
    for (place, line) in &body.lines {
        write_place(out, place, depth)?;
        write!(out, "{}", line.count)?;
        for (callee, calls) in &line.callees {
            write!(out, " {callee}:{calls}")?;
        }
        writeln!(out)?;
    }
    for ((place, callee), inlined) in &body.inlined {
        write_place(out, place, depth)?;
        writeln!(out, "{callee}:{}", inlined.total)?;
        write_body(out, inlined, depth + 1)?;
    }
    Ok(())
}

fn write_place(out: &mut dyn Write, place: &BodyPlace, depth: usize) -> io::Result<()> {
    write!(out, "{:depth$}{}", "", place.line)?;
    match place.discriminator {
        0 => write!(out, ": "),
        discriminator => write!(out, ".{discriminator}: "),
    }
}
