//! The text of `--explain`, which is for people.

use std::io::{self, Write};

use analysis::findings::Explanation;
use profile::printable;

const WIDTH: usize = 100;

/// `given` are the flags and the words that chose the samples.
pub fn findings(
    out: &mut dyn Write,
    explanation: &Explanation,
    given: &[String],
) -> io::Result<()> {
    paragraph(out, "", &explanation.summary)?;
    for (finding, number) in explanation.findings.iter().zip(1..) {
        writeln!(out)?;
        let text = format!("{}: {}", finding.kind.title(), finding.text);
        paragraph(out, &format!("{number}. "), &text)?;
        writeln!(out, "   Next: {}", printable(&finding.view.command(given)))?;
    }
    if !explanation.not_shown.is_empty() {
        writeln!(out, "\nThis recording cannot show:")?;
    }
    (explanation.not_shown.iter()).try_for_each(|limit| paragraph(out, "- ", limit))
}

/// Begins a line with each sentence that would not fit on the line before. A sentence is never
/// divided, so that it can be searched for.
fn paragraph(out: &mut dyn Write, mark: &str, text: &str) -> io::Result<()> {
    let mut line = mark.to_owned();
    for sentence in printable(text).split_inclusive(". ") {
        if line.len() > mark.len() && line.len() + sentence.len() > WIDTH {
            writeln!(out, "{}", line.trim_end())?;
            line = " ".repeat(mark.len());
        }
        line += sentence;
    }
    writeln!(out, "{line}")
}
