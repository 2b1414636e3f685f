//! Everything that a report can learn about the offsets of one image.
//!
//! The names stored with the profile come first, and need no file. Files are opened for code
//! that has no stored name, for lines and for the code itself.

use std::ops::Range;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use guard::ResolvedPath;
use profile::{Function, Identity, Image, ImageKind, LinkAddr, Notice, Offset};

use crate::descriptors::following;
use crate::kernel::kallsyms::Kallsyms;
use crate::object_files::ObjectFiles;
use crate::{
    Binary, InlinedCall, Locator, Problem, Rules, SourceLine, SourcePosition, hint, is_folded,
    true_names,
};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Symbol {
    /// The name as the file has it, not demangled.
    pub name: Arc<str>,
    pub start: Offset,
    pub end: Offset,
    pub address: LinkAddr,
    /// Whether the symbol stands for all unnamed code of its image. Its range then starts at
    /// 0 and encloses the other symbols.
    pub is_placeholder: bool,
}

/// The names, lines and code of one image. Files are opened at first use.
pub struct ImageSymbols {
    image: Image,
    locator: Locator,
    rules: Rules,
    splits_unnamed: bool,
    files: OnceLock<ObjectFiles>,
    /// The kernel's list of symbols. Only a sample tree needs it, having no stored names.
    kallsyms: OnceLock<Result<Kallsyms, Problem>>,
    placeholder_name: OnceLock<Arc<str>>,
    /// Whether lines, inlined functions or code were asked for, which only the files can give.
    needed_files: AtomicBool,
    /// Whether lines were asked for in folded functions.
    withheld_lines: AtomicBool,
}

impl ImageSymbols {
    pub fn open(image: &Image, locator: &Locator, rules: Rules) -> Self {
        Self {
            image: image.clone(),
            locator: locator.clone(),
            rules,
            splits_unnamed: false,
            files: OnceLock::new(),
            kallsyms: OnceLock::new(),
            placeholder_name: OnceLock::new(),
            needed_files: AtomicBool::new(false),
            withheld_lines: AtomicBool::new(false),
        }
    }

    /// Divides the code that has no name into functions by its unwind entries, each named
    /// `[IMAGE+0xSTART]`. That needs the binary, and code without an entry stays in the placeholder.
    #[must_use]
    pub fn splitting_unnamed(self) -> Self {
        Self {
            splits_unnamed: self.image.kind == ImageKind::File,
            ..self
        }
    }

    /// Whether `symbol` is the placeholder, or a function that was split from it.
    pub fn is_unnamed(&self, symbol: &Symbol) -> bool {
        let at = symbol.start;
        symbol.is_placeholder
            || self.splits_unnamed && self.stored_at(at).is_none() && self.found_at(at).is_none()
    }

    /// The function at `offset`, or else the image's placeholder. It is `None` only under
    /// [`Rules::OProfile`], which drops samples outside symbols.
    pub fn symbol_at(&self, offset: Offset) -> Option<Symbol> {
        if let Some(function) = self.stored_at(offset) {
            return Some(self.symbol_of(function));
        }
        if let Some(function) = self.read_at(offset) {
            return Some(self.symbol_of(&function));
        }
        let mut end = u64::MAX;
        if self.rules == Rules::OProfile {
            if self.has_found_symbols() {
                return None;
            }
            let binary = self.files().and_then(|files| files.binary.as_ref().ok());
            if let (Some(binary), ImageKind::File) = (binary, &self.image.kind) {
                end = Some(binary.size).filter(|&size| offset.0 < size)?;
            }
        }
        let name = || self.locator.resolve(&self.image).to_string_lossy().into();
        Some(Symbol {
            name: self.placeholder_name.get_or_init(name).clone(),
            start: Offset(0),
            end: Offset(end),
            address: LinkAddr(0),
            is_placeholder: true,
        })
    }

    /// The offsets that share the stored function at `offset`, and so have the same
    /// [symbol](Self::symbol_at). The range is empty if no function is stored there.
    pub fn stored_extent(&self, offset: Offset) -> Range<Offset> {
        let Some(function) = self.stored_at(offset) else {
            return offset..offset;
        };
        // Sessions that were merged may not agree on where a function ends.
        let next = self.image.functions.start_after(offset);
        let end = Offset(function.start.0.saturating_add(function.size));
        function.start..next.map_or(end, |next| next.min(end))
    }

    /// The address that `objdump` shows for `offset`, or the offset itself if that is unknown.
    pub fn address_of(&self, offset: Offset) -> LinkAddr {
        if let Some(line) = self.image.source_line(offset) {
            return LinkAddr(line.into());
        }
        let within = |function: &Function| {
            let distance = offset.0.wrapping_sub(function.start.0);
            LinkAddr(self.address_of_function(function).0.wrapping_add(distance))
        };
        let address = match self.stored_at(offset) {
            Some(function) => Some(within(function)),
            None if self.rules == Rules::Full && self.kallsyms().is_none() => self.linked(offset),
            None => self.read_at(offset).as_ref().map(within),
        };
        address.unwrap_or(LinkAddr(offset.0))
    }

    /// The source line at `offset`. In inlined code it is a line of the innermost function.
    pub fn line_at(&self, offset: Offset) -> Option<SourceLine> {
        if let Some(line) = self.image.source_line(offset) {
            let file = self.image.path.as_path().into();
            return Some(SourceLine { file, line });
        }
        let files = self.files_with_lines(offset)?;
        if let Some(go) = files.go_lines() {
            return go.line_at(self.linked(offset)?);
        }
        let line = || {
            files
                .debug_info()?
                .line_at(self.linked(offset)?, self.rules)
        };
        line().or_else(|| {
            let has_fallback = self.rules == Rules::OProfile && files.dwarf_holder().is_some();
            let table = has_fallback.then(|| files.table())??;
            let file = Path::new(&table.file_at(offset)?).into();
            Some(SourceLine { file, line: 0 })
        })
    }

    /// The functions inlined into the symbol at `offset`, innermost first and not demangled.
    pub fn inlined_at(&self, offset: Offset) -> Vec<Arc<str>> {
        let calls = self.inlined_calls_at(offset).into_iter();
        calls.map(|call| call.name).collect()
    }

    /// The calls that were inlined into the symbol at `offset`, innermost first.
    pub fn inlined_calls_at(&self, offset: Offset) -> Vec<InlinedCall> {
        let inlined = || {
            let (files, address) = (self.files_with_lines(offset)?, self.linked(offset)?);
            Some(match files.go_lines() {
                Some(go) => go.inlined_at(&files.binary.as_ref().ok()?.elf, address),
                None => files.debug_info()?.inlined_at(address),
            })
        };
        inlined().unwrap_or_default()
    }

    /// The positions of the instruction at `offset`: one for each inlined call, innermost first, and
    /// then the one in the function that holds it.
    pub fn positions_at(&self, offset: Offset) -> Vec<SourcePosition> {
        let described = || {
            let (files, address) = (self.files_with_lines(offset)?, self.linked(offset)?);
            let of_go = || {
                files
                    .go_table()?
                    .positions_at(&files.binary.as_ref().ok()?.elf, address)
            };
            of_go().or_else(|| files.debug_info()?.positions_at(address, self.rules))
        };
        described().unwrap_or_else(|| {
            vec![SourcePosition {
                at: self.line_at(offset),
                ..SourcePosition::default()
            }]
        })
    }

    /// Whether the image has code from Go. Its file is opened only if the stored names suggest so:
    /// each of Go's stacks starts in its runtime.
    pub fn is_go(&self) -> bool {
        let is_of_go = |function: &Function| {
            let name = &function.name;
            name.starts_with("runtime.") || name.starts_with("main.") && name != "main.cold"
        };
        let functions = &self.image.functions;
        let files = match self.image.kind {
            ImageKind::File if functions.is_empty() => self.files(),
            ImageKind::File if functions.iter().any(is_of_go) => self.needed_files(),
            _ => None,
        };
        files.is_some_and(|files| files.go_table().is_some())
    }

    /// The machine code of `symbol`.
    pub fn bytes(&self, symbol: &Symbol) -> Option<Vec<u8>> {
        let size = symbol.end.0.checked_sub(symbol.start.0)?;
        let files = self.needed_files().filter(|_| !symbol.is_placeholder)?;
        files.code(self.linked(symbol.start)?, size)
    }

    /// The file that holds the image's code. For `/proc/kallsyms` it is the kernel's ELF file, if
    /// one with its build-id was found.
    pub fn binary(&self) -> Option<&Binary> {
        let files = self
            .needed_files()
            .filter(|files| files.address_map.is_some());
        files?.describe()
    }

    /// Checks that the file of [`binary`](Self::binary) has not changed since it was identified.
    /// Call it after another program has read that file, and before using what it printed.
    pub fn check_binary(&self) -> Result<(), Problem> {
        let files = self.files.get();
        files.map_or(Ok(()), ObjectFiles::check_described)
    }

    pub fn has_debug_info(&self) -> bool {
        let files = self.needed_files();
        self.image.language().is_some()
            || files
                .is_some_and(|files| files.dwarf_holder().is_some() || files.go_lines().is_some())
    }

    /// Why earlier calls gave no names or lines. Call this last, and only once: some
    /// problems are returned a single time.
    pub fn problems(&self) -> Vec<Problem> {
        let mut problems = Vec::new();
        if let Some(Err(problem)) = self.kallsyms_or_problem() {
            problems.push(problem.clone());
        }
        let is_nameless = self.image.functions.is_empty();
        if (is_nameless || self.needed_files.load(Ordering::Relaxed))
            && let Some(files) = self.files()
        {
            match &files.binary {
                Ok(binary) if files.address_map.is_none() => {
                    problems.push(Problem::Replaced(binary.location.path()));
                }
                Ok(binary) => problems.extend(self.locator.check_mtime(&self.image, binary)),
                Err(problem) if self.is_worth_telling(files) => problems.push(problem.clone()),
                Err(_) => {}
            }
        }
        if let Some(files) = self.files.get() {
            problems.extend(files.read_problems());
            if self.withheld_lines.load(Ordering::Relaxed) && files.dwarf_holder().is_some() {
                problems.push(Problem::Folded(self.image.path.clone()));
            }
            if let ImageKind::Jit { tgid } = self.image.kind
                && files.gave_coarse_lines()
            {
                problems.push(Problem::CoarseLines(tgid));
            }
        }
        problems.extend(self.locator.search_problems());
        problems.extend(self.locator.debuginfod_problem());
        problems
    }

    /// What to install for the names that the image lacks. `None` if it has all its symbols.
    pub fn debuginfo_hint(&self) -> Option<Notice> {
        let files = self
            .files()
            .filter(|_| self.image.kind == ImageKind::File)?;
        let is_complete = files.table().is_some_and(|table| table.is_complete);
        let binary = files.binary.as_ref().ok();
        (!is_complete).then(|| hint::for_image(&self.image, binary))?
    }

    /// Whether a missing binary deserves a warning. The vDSO and BPF programs have no file, and a
    /// debug file can stand in for a binary.
    fn is_worth_telling(&self, files: &ObjectFiles) -> bool {
        let is_named = !self.image.functions.is_empty();
        match self.image.kind {
            ImageKind::Vdso | ImageKind::Kallsyms => false,
            ImageKind::Jit { .. } => !is_named,
            _ if self.image.identity == Identity::Unavailable => !is_named,
            _ => files.address_map.is_none(),
        }
    }

    fn files(&self) -> Option<&ObjectFiles> {
        let has_id = matches!(self.image.identity, Identity::BuildId(_));
        let may_have_files = match self.image.kind {
            ImageKind::NoVmlinux | ImageKind::Anonymous { .. } | ImageKind::Source(_) => false,
            ImageKind::Kallsyms | ImageKind::Vdso => has_id && self.rules == Rules::Full,
            _ => true,
        };
        let find = || ObjectFiles::find(&self.image, &self.locator, self.rules);
        may_have_files.then(|| self.files.get_or_init(find))
    }

    fn needed_files(&self) -> Option<&ObjectFiles> {
        self.needed_files.store(true, Ordering::Relaxed);
        self.files()
    }

    /// `None` in folded functions. The lines of their code are those of one of them, which may
    /// never have run.
    fn files_with_lines(&self, offset: Offset) -> Option<&ObjectFiles> {
        let is_shared = self.rules == Rules::Full
            && match self.stored_at(offset) {
                Some(function) => is_folded(&function.name),
                None => self.found_at(offset).is_some_and(|f| is_folded(&f.name)),
            };
        self.withheld_lines.fetch_or(is_shared, Ordering::Relaxed);
        self.needed_files().filter(|_| !is_shared)
    }

    fn kallsyms_or_problem(&self) -> Option<&Result<Kallsyms, Problem>> {
        let image = &self.image;
        let is_from_tree = image.kind == ImageKind::Kallsyms
            && image.identity == Identity::Unrecorded
            && image.functions.is_empty();
        let read = || {
            let path = self.locator.expected_path(image);
            let location = self.locator.at_its_path(image).next();
            let location = location.ok_or_else(|| Problem::NotFound(path.clone()))?;
            let read = |target: ResolvedPath| Ok(Kallsyms::read_whole(target.open()?, self.rules));
            following(&location, read).map_err(|_| Problem::Unreadable(path))
        };
        is_from_tree.then(|| self.kallsyms.get_or_init(read))
    }

    fn kallsyms(&self) -> Option<&Kallsyms> {
        self.kallsyms_or_problem()?.as_ref().ok()
    }

    fn stored_at(&self, offset: Offset) -> Option<&Function> {
        let function = self.image.functions.at(offset)?;
        // The recorder named by the full rules, so OProfile's need the binary if it is still there.
        let is_overruled = self.rules == Rules::OProfile
            && match self.image.kind {
                ImageKind::Vdso => true,
                ImageKind::Jit { .. } => false,
                _ => self
                    .files()
                    .is_some_and(|files| files.address_map.is_some()),
            };
        (!is_overruled).then_some(function)
    }

    fn found_at(&self, offset: Offset) -> Option<Function> {
        match self.kallsyms() {
            Some(kallsyms) => kallsyms.function_at(offset),
            None if !self.locator.may_have_more_names(&self.image) => None,
            None => self.files()?.table()?.at(offset),
        }
    }

    /// The function that the image's files give, named or not.
    fn read_at(&self, offset: Offset) -> Option<Function> {
        self.found_at(offset).or_else(|| self.unnamed_at(offset))
    }

    fn unnamed_at(&self, offset: Offset) -> Option<Function> {
        let files = self.splits_unnamed.then(|| self.needed_files())??;
        let gap = files.table()?.gap_around(offset);
        files.unnamed()?.at(offset, gap, &self.image.path)
    }

    fn has_found_symbols(&self) -> bool {
        let table = self.files().and_then(ObjectFiles::table);
        self.kallsyms().is_some() || table.is_some_and(|table| !table.is_empty())
    }

    /// The address that the image's files have for `offset`.
    fn linked(&self, offset: Offset) -> Option<LinkAddr> {
        self.files()?.address_map.as_ref()?.address_of(offset)
    }

    /// kallsyms cannot tell link-time addresses, but a vmlinux that was found for it can.
    fn address_of_function(&self, function: &Function) -> LinkAddr {
        let is_kallsyms = self.image.kind == ImageKind::Kallsyms;
        let linked = is_kallsyms.then(|| self.linked(function.start)).flatten();
        linked.unwrap_or(function.address)
    }

    fn symbol_of(&self, function: &Function) -> Symbol {
        let name = match self.rules {
            Rules::Full => None,
            Rules::OProfile => true_names(&function.name).next(),
        };
        Symbol {
            name: name.unwrap_or(&function.name).into(),
            start: function.start,
            end: Offset(function.start.0.saturating_add(function.size)),
            address: self.address_of_function(function),
            is_placeholder: false,
        }
    }
}
