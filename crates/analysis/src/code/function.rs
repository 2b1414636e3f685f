//! A function as a report shows it. Its name is demangled, and its line found, at first use.

use std::sync::{Arc, OnceLock};

use profile::ImageId;
use symbols::{Demangling, ImageSymbols, SourceLine, Symbol};

use crate::NamedImage;

/// An index into [`NamedCode::functions`](crate::NamedCode::functions).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FunctionId(pub u32);

/// A function that a frame lies in, or the placeholder for all of an image's code without a name.
pub struct ResolvedFunction<'a> {
    pub id: FunctionId,
    pub image: ImageId,
    pub image_name: &'a NamedImage,
    /// The function's symbol. If it was only seen inlined, the symbol's range is empty, and starts
    /// at one of the addresses where it was inlined.
    pub symbol: Symbol,
    /// Whether the [`SymbolFilter`](crate::SymbolFilter) lets it through.
    pub is_selected: bool,
    /// Which build of its image it is from, counting from 1, if several are kept apart.
    pub build: Option<usize>,
    pub(super) symbols: Arc<ImageSymbols>,
    pub(crate) demangling: Demangling,
    /// Whether the source line at the start of `symbol` belongs to this function.
    pub(super) has_line: bool,
    pub(super) name: OnceLock<String>,
    pub(super) line: OnceLock<Option<SourceLine>>,
}

impl ResolvedFunction<'_> {
    /// The demangled name. It can hold any character.
    pub fn name(&self) -> &str {
        self.name.get_or_init(|| match self.symbol.is_placeholder {
            true => self.symbol.name.to_string(),
            false => symbols::demangle(&self.symbol.name, self.demangling).into_owned(),
        })
    }

    /// The source position of the function's first byte or, if it was only seen inlined, of a frame
    /// in it.
    pub fn line(&self) -> Option<&SourceLine> {
        let find = || {
            self.has_line
                .then(|| self.symbols.line_at(self.symbol.start))?
        };
        self.line.get_or_init(find).as_ref()
    }

    /// The symbols, lines and bytes of the function's image.
    pub fn symbols(&self) -> &ImageSymbols {
        &self.symbols
    }
}
