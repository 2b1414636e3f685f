//! `opannotate --source`.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};
use std::process::ExitCode;

use analysis::view::{SourceCosts, SymbolList};
use analysis::{ColumnCounts, SampleSelection, shown};
use anyhow::{Context, Result, bail};
use profile::{Identity, Image};
use render::text::Annotator;
use sources::{SourceFile, SourceSearch};

use crate::cli::{self, Failure};
use crate::reporting::Output;

/// Writes the files that reach `threshold` percent to stdout, or each below `directory`.
pub fn annotate(
    selection: &SampleSelection,
    list: &SymbolList,
    threshold: f64,
    directory: Option<&Path>,
    sources: &SourceSearch,
    annotator: &Annotator,
) -> Result<ExitCode> {
    directory.map(prepare).transpose()?;
    let files = SourceCosts::of_rows(&list.rows, &list.totals);
    if files.is_empty() {
        bail!(Failure::new(
            "opannotate (warning): no debug information available for any binary selected, and \
             --assembly not requested."
        ));
    }
    let mut stdout = Output::stdout();
    if directory.is_none() {
        stdout = Output::private(None)?;
        stdout.write(|out| annotator.banner(out))?;
    }
    let mut is_empty = true;
    let mut unreadable = BTreeMap::<_, Unreadable>::new();
    for costs in files
        .iter()
        .filter(|file| file.counts.reaches(threshold, &list.totals))
    {
        let image = selection.profile.image(costs.image);
        let file = sources.locate(&costs.name, image);
        if !sources.wants(&file) {
            continue;
        }
        is_empty = false;
        warn_if_edited(&file, image);
        let text = file.read();
        match &text {
            Ok(text) => warn_if_too_short(&file, text, costs),
            Err(cause) => {
                (unreadable.entry(cause.to_string()).or_default()).add(&file, image, costs)
            }
        }
        let text = text.as_deref().ok();
        match directory {
            None => stdout.write(|out| {
                annotator.file_block(out, costs)?;
                annotator.source(out, costs, text)
            })?,
            // The comments come last here, so that the lines keep their numbers.
            Some(directory) => create(directory, &file)?.write(|out| {
                annotator.source(out, costs, text)?;
                annotator.file_block(out, costs)?;
                annotator.banner(out)
            })?,
        }
    }
    for (cause, files) in &unreadable {
        cli::tell(files.warning(cause, &list.totals));
    }
    if is_empty {
        cli::tell("opannotate (warning): the threshold and the file filters leave no source file.");
    }
    Ok(ExitCode::SUCCESS)
}

/// The source files that could not be read for one cause. A system library alone can have dozens.
#[derive(Default)]
struct Unreadable {
    /// The hottest first.
    paths: Vec<PathBuf>,
    images: BTreeSet<String>,
    counts: ColumnCounts,
}

impl Unreadable {
    fn add(&mut self, file: &SourceFile, image: &Image, costs: &SourceCosts) {
        self.paths.push(file.path.clone());
        (self.images).insert(shown(&image.path, false).display().to_string());
        self.counts.add_all(&costs.counts);
    }

    fn warning(&self, cause: &str, totals: &ColumnCounts) -> String {
        const MOST_IMAGES: usize = 5;
        let (first, more) = (self.paths[0].display(), self.paths.len() - 1);
        let warning =
            format!("opannotate (warning): unable to open for reading: {first} ({cause})");
        if more == 0 {
            return warning;
        }
        let mut images = Vec::from_iter(self.images.iter().take(MOST_IMAGES).map(String::as_str));
        images.extend((self.images.len() > MOST_IMAGES).then_some("others"));
        format!(
            "{warning}, and {more} more. These sources of {} have {:.1}% of the samples.",
            images.join(", "),
            100.0 * self.counts.highest_share(totals)
        )
    }
}

/// An interpreter ran `image` itself, so `file` should still be that very file.
fn warn_if_edited(file: &SourceFile, image: &Image) {
    let now = file
        .on_this_machine
        .as_ref()
        .and_then(|path| path.metadata().ok());
    if let (Some(_), Some(now), Identity::SizeAndTime { .. }) =
        (image.language(), now, &image.identity)
        && Identity::of_metadata(&now) != image.identity
    {
        cli::tell(format!(
            "opannotate (warning): {} has changed since it was recorded, so its lines may have moved",
            file.path.display()
        ));
    }
}

fn warn_if_too_short(file: &SourceFile, text: &[u8], costs: &SourceCosts) {
    let path = file.path.display();
    let length = sources::source_lines(text).count();
    if let Some((&line, _)) = costs
        .lines
        .last_key_value()
        .filter(|&(&line, _)| line as usize > length)
    {
        cli::tell(format!(
            "opannotate (warning): {path} is not the file that was compiled: it has {length} \
             lines, and there are samples on line {line}"
        ));
    }
}

fn prepare(directory: &Path) -> Result<()> {
    let created =
        guard::make_directory(directory, 0o700).and_then(|_| Ok(directory.canonicalize()?));
    let created =
        created.with_context(|| format!("unable to create {} directory", directory.display()))?;
    if created.parent().is_none() {
        bail!(Failure::new(
            "Output path of / would over-write the source files"
        ));
    }
    Ok(())
}

/// The annotated copy of `file`, which lies below `directory` whatever the file's name is.
fn create(directory: &Path, file: &SourceFile) -> Result<Output> {
    let mut relative = PathBuf::new();
    for component in file.path.components() {
        match component {
            Component::Normal(name) => relative.push(name),
            Component::ParentDir => drop(relative.pop()),
            _ => {}
        }
    }
    let path = directory.join(&relative);
    let inode = |path: &Path| path.metadata().ok().map(|meta| (meta.dev(), meta.ino()));
    if inode(&path).is_some() && inode(&path) == file.on_this_machine.as_deref().and_then(inode) {
        bail!(Failure::new(format!(
            "input and output files are identical: {}",
            path.display()
        )));
    }
    Output::private_below(directory, &relative)
}
