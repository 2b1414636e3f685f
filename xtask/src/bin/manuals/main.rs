//! Writes the man pages, the shell completions and the HTML manual into a package's `share`.

mod html;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Command;
use clap_complete::Shell;

const SOURCE: &str = concat!("oprofile-rs ", env!("CARGO_PKG_VERSION"));
const SEE_ALSO: &str = ".SH SEE ALSO\n\\fBoprofile\\fR(1), and the manual in share/doc/oprofile.\n";
const COMPLETIONS: [(Shell, &str); 3] = [
    (Shell::Bash, "bash-completion/completions"),
    (Shell::Fish, "fish/vendor_completions.d"),
    (Shell::Zsh, "zsh/site-functions"),
];

fn tools() -> [Command; 13] {
    [
        oprofile::operf::command(),
        oprofile::ocount::command(),
        oprofile::optop::command(),
        oprofile::ophelp::command(),
        oprofile::opreport::command(),
        oprofile::opannotate::command(),
        oprofile::opgprof::command(),
        oprofile::oparchive::command(),
        oprofile::opimport::command(),
        oprofile::opjitconv::command(),
        oprofile::opcontrol::command(),
        oprofile::oprofiled::command(),
        oprofile::check_perfevents::command(),
    ]
}

fn main() -> Result<()> {
    let share = PathBuf::from(std::env::args_os().nth(1).context("usage: manuals SHARE")?);
    let man = share.join("man/man1");
    fs::create_dir_all(&man)?;
    fs::write(man.join("oprofile.1"), overview())?;
    for mut tool in tools() {
        let name = tool.get_name().to_owned();
        let mut page = Vec::new();
        let generator = clap_mangen::Man::new(tool.clone()).title(name.to_uppercase());
        generator.source(SOURCE).render(&mut page)?;
        page.extend(SEE_ALSO.bytes());
        fs::write(man.join(format!("{name}.1")), page)?;

        for (shell, directory) in COMPLETIONS {
            let directory = share.join(directory);
            fs::create_dir_all(&directory)?;
            clap_complete::generate_to(shell, &mut tool, &name, directory)?;
        }
    }
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    html::write(root, &share.join("doc/oprofile"))
}

/// oprofile(1), with each tool's own summary.
fn overview() -> String {
    let entries = tools().map(|tool| {
        let about = tool.get_about().unwrap_or_default();
        format!(".TP\n\\fB{}\\fR(1)\n{about}\n", tool.get_name())
    });
    include_str!("oprofile.1")
        .replace("@SOURCE@", SOURCE)
        .replace("@TOOLS@\n", &entries.concat())
}
