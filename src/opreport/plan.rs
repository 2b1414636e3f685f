//! What opreport was asked for, once its flags have been checked against each other.

use std::ffi::OsString;
use std::io::{self, IsTerminal};

use analysis::view::{Order, RowOptions, SortKey};
use analysis::{
    Arcs, Capacity, Dependents, Dimension, Naming, Query, Reach, SampleSelection, Specification,
};
use anyhow::{Result, bail};
use clap::ValueEnum;
use profile::{FrameView, Notice};
use render::text::Style;
use render::xml;

use super::flags::{Flags, Format};
use crate::cli::{self, Failure};
use crate::reporting::{self, list};

/// The most intervals of time that a person can take in. A program gets the narrowest.
const MOST_INTERVALS_FOR_PEOPLE: u64 = 60;

pub struct Plan {
    pub flags: Flags,
    pub format: Format,
    /// The query of one profile, or those of the earlier and the later side of a comparison.
    pub queries: Vec<Query>,
    /// Whether the report lists functions instead of images.
    pub by_symbol: bool,
    pub naming: Naming,
    pub rows: RowOptions,
    pub style: Style,
}

impl Plan {
    pub fn resolve(flags: Flags) -> Result<Self> {
        let format = if flags.xml { Format::Xml } else { flags.format };
        let request = reporting::request(&flags.words)?;
        let threshold = reporting::threshold(&flags.threshold)?;
        let is_comparison = request.second.is_some();
        let specs = [request.first].into_iter().chain(request.second);
        let queries = specs
            .map(|spec| query(&flags, format, spec, is_comparison))
            .collect::<Result<_>>()?;

        // These flags also decide which names the ends of stacks go by, and may be given for that alone.
        let groups_by_ends =
            flags.by.is_some() && (flags.stack_begins.is_some() || flags.stack_ends.is_some());
        let by_symbol = flags.symbols
            || flags.details
            || flags.callgraph
            || flags.inclusive
            || (flags.inline || flags.naming.split_unnamed) && !groups_by_ends
            || flags.changes
            || flags.explain
            || format.is_export();
        let style = Style {
            titles: !flags.no_header,
            long_names: flags.long_filenames,
            address: flags.show_address || flags.details,
            accumulated: flags.accumulated,
            debug_info: flags.debug_info,
            global_percent: flags.global_percent,
            clock: None,
        };
        let naming = Naming {
            reach: if flags.inclusive {
                Reach::Stacks
            } else {
                Reach::Leaves
            },
            inline: flags.inline || format == Format::Html && !flags.no_inline,
            by_build: style.address,
            ..flags.naming.naming()?
        };
        let order = Order {
            keys: list(&flags.sort)
                .iter()
                .map(sort_key)
                .collect::<Result<_>>()?,
            reverse: flags.reverse_sort,
            long_names: flags.long_filenames,
            debug_info: flags.debug_info,
        };
        let rows = RowOptions {
            inclusive: flags.inclusive,
            details: flags.details,
            threshold,
            order,
        };
        let mut plan = Self {
            flags,
            format,
            queries,
            by_symbol,
            naming,
            rows,
            style,
        };
        plan.check()?;
        if format == Format::Xml {
            if !plan.rows.order.keys.is_empty() {
                cli::tell(Notice::warning(
                    "sort options ignored because they are incompatible with --xml",
                ));
            }
            plan.rows.order.keys = vec![SortKey::App, SortKey::Image];
        }
        Ok(plan)
    }

    /// Fails with every conflict that there is.
    fn check(&self) -> Result<()> {
        let flags = &self.flags;
        let (xml, diff) = (self.format == Format::Xml, self.queries.len() > 1);
        let no_symbols = !self.by_symbol;
        let by_image = no_symbols && flags.by.is_none();
        let filters =
            flags.naming.include_symbols.is_some() || flags.naming.exclude_symbols.is_some();
        let is_for_shares = flags.debug_info || flags.show_address || flags.accumulated;
        let is_sorted = flags.sort.is_some() || flags.reverse_sort;
        #[rustfmt::skip]
        let conflicts = [
            (flags.changes && !diff,
                "--changes needs two profiles in braces, such as { session:previous } { }"),
            (flags.changes && !matches!(self.format, Format::Text | Format::Json),
                "--changes is written as text or with --format=json"),
            (flags.changes && (is_for_shares || is_sorted),
                "--changes is incompatible with --debug-info, --show-address, --accumulated and sorting"),
            (flags.explain && diff, "--explain takes one profile; compare two with --changes"),
            (flags.explain && !matches!(self.format, Format::Text | Format::Json | Format::Html),
                "--explain is written as text, or with --format=json or --format=html"),
            (flags.callgraph && flags.details, "--callgraph is incompatible with --details"),
            (flags.callgraph && diff, "differential profiles are incompatible with --callgraph"),
            (xml && flags.accumulated, "--accumulated is incompatible with --xml"),
            (xml && flags.global_percent, "--global_percent is incompatible with --xml"),
            (xml && flags.inclusive, "--inclusive is incompatible with --xml"),
            (flags.details && diff, "differential profiles are incompatible with --details"),
            (by_image && diff, "different profiles are meaningless without --symbols"),
            (no_symbols && flags.show_address, "--show-address is meaningless without --symbols"),
            (no_symbols && flags.debug_info || by_image && flags.accumulated,
                "--debug-info and --accumulated are meaningless without --symbols"),
            (by_image && filters,
                "--exclude-symbols and --include-symbols are meaningless without --symbols"),
            (no_symbols && self.rows.order.keys.contains(&SortKey::Address),
                "--sort=vma is meaningless without --symbols"),
            (self.by_symbol && flags.global_percent && !flags.details && !flags.callgraph,
                "--global-percent is meaningless with --symbols and without --details or --callgraph"),
            (xml && diff, "differential profiles are incompatible with --xml"),
            (self.format == Format::LlvmProfile && diff, "--format=llvm-profile takes one profile"),
            (self.format == Format::LlvmProfile && (flags.by.is_some() || flags.inline || flags.inclusive),
                "--format=llvm-profile is incompatible with --by, --inline and --inclusive"),
            (flags.no_sources && self.format != Format::Html, "--no-sources is only for --format=html"),
            (flags.no_inline && self.format != Format::Html, "--no-inline is only for --format=html"),
        ];
        let found = conflicts.iter().filter(|(applies, _)| *applies);
        match found.map(|(_, message)| *message).collect::<Vec<_>>() {
            messages if messages.is_empty() => Ok(()),
            messages => bail!(Failure::new(messages.join("\n"))),
        }
    }

    /// For a person who wrote text to a file that is named like another format.
    pub fn format_hint(&self) -> Option<Notice> {
        let path = self.flags.output_file.as_ref()?;
        let meant = Format::suggested_by(path)?.to_possible_value()?;
        (self.format == Format::Text && io::stderr().is_terminal()).then(|| {
            Notice::note(format!(
                "{} holds text, whatever its name is.",
                path.display()
            ))
            .with_cure(format!("Did you mean --format={}?", meant.get_name()))
        })
    }

    /// Whether the report is text that a person reads as it comes.
    pub fn is_for_terminal(&self) -> bool {
        is_for_terminal(&self.flags, self.format)
    }

    /// Whether the report holds source text or machine code, which may come from private files or a
    /// process's memory.
    pub fn embeds_code(&self) -> bool {
        match self.format {
            Format::Html => !self.flags.no_sources,
            Format::Xml => self.flags.details,
            _ => false,
        }
    }

    pub fn xml_options(&self, selection: &SampleSelection) -> xml::XmlOptions {
        let flags = &self.flags;
        let joined = |items: &[OsString]| items.join(",".as_ref()).display().to_string();
        let switch = |is_on| if is_on { "true" } else { "" }.to_owned();
        let mut given = vec![
            ("session", joined(&flags.words)),
            ("debuginfo", switch(flags.debug_info)),
            ("details", switch(flags.details)),
            ("imagepath", joined(&list(&flags.common.image_path))),
            ("merge", joined(&list(&flags.merge))),
            ("excludedependent", switch(flags.naming.exclude_dependent)),
            (
                "excludesymbols",
                joined(&list(&flags.naming.exclude_symbols)),
            ),
            (
                "includesymbols",
                joined(&list(&flags.naming.include_symbols)),
            ),
        ];
        given.extend(flags.by.map(|by| ("by", by.name().to_owned())));
        given.extend((selection.scope.window.iter()).map(|window| ("time", window.as_range())));
        given.retain(|(_, value)| !value.is_empty());
        xml::XmlOptions {
            title: reporting::command_line("opreport"),
            given,
            debug_info: flags.debug_info,
            details: flags.details,
        }
    }
}

fn query(flags: &Flags, format: Format, spec: Specification, is_comparison: bool) -> Result<Query> {
    use Dimension::{Cpu, Event, Process, ThreadId};
    // The directory into which an archive file was unpacked is of no use to the reader.
    let roots = spec.archives.iter().chain(&flags.common.root);
    let roots = roots.filter(|root| flags.long_filenames && root.is_dir());
    let shown_roots = roots.filter_map(|root| root.canonicalize().ok()).collect();
    let mut plain = flags.naming.query(spec);
    if format == Format::LlvmProfile {
        // An executable wins over its libraries.
        plain = Query {
            dependents: Dependents::AsLastResort,
            frames: FrameView::Native,
            ..plain.merging_all()
        };
    }
    // Groups take the place of the ids' columns, except where they are only labels.
    let has_groups = flags.by.is_some() || flags.changes;
    let columns = match format {
        Format::Json | Format::Pprof => plain.columns,
        _ if has_groups => Vec::new(),
        Format::Xml => vec![Process, ThreadId, Event, Cpu],
        _ => plain.columns,
    };
    let is_picture = matches!(format, Format::Flamegraph | Format::Html);
    let query = Query {
        group_by: flags.by,
        columns,
        capacity: match format {
            _ if flags.changes => Capacity::OneEvent,
            Format::Folded | Format::Flamegraph | Format::LlvmProfile => Capacity::OneEvent,
            Format::Text => Capacity::OneDimension,
            _ => Capacity::Everything,
        },
        most_intervals: (is_picture || is_for_terminal(flags, format))
            .then_some(MOST_INTERVALS_FOR_PEOPLE),
        // A method's versions are numbered differently in each run.
        merges_jit: is_comparison,
        splits_unnamed: plain.splits_unnamed || format == Format::Html,
        arcs: match format {
            _ if flags.callgraph => Arcs::Always,
            Format::Json | Format::Html => Arcs::InPlaceOfStacks,
            _ => Arcs::Never,
        },
        shown_roots,
        ..plain
    };
    let lib_refusal = "--merge=lib is meaningless with --exclude-dependent";
    reporting::merged(
        query,
        &flags.merge,
        flags.naming.exclude_dependent.then_some(lib_refusal),
    )
}

fn is_for_terminal(flags: &Flags, format: Format) -> bool {
    format == Format::Text && flags.output_file.is_none() && io::stdout().is_terminal()
}

fn sort_key(name: &OsString) -> Result<SortKey> {
    Ok(match &*name.to_string_lossy() {
        "sample" => SortKey::Sample,
        "image" => SortKey::Image,
        "app-name" => SortKey::App,
        "symbol" => SortKey::Symbol,
        "debug" => SortKey::Debug,
        "vma" => SortKey::Address,
        other => bail!("unknown sort option: {other}"),
    })
}
