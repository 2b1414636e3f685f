//! The tables at the end of an XML report, which its `symbol` elements refer to by id.

use std::io;
use std::ops::RangeInclusive;

use analysis::view::Detail;
use analysis::{ColumnCounts, ResolvedFunction};
use profile::ImageId;

use super::item::XmlItem;
use super::setup::XmlOptions;
use super::writer::{Tag, XmlWriter};
use crate::text::{address, has_wide_addresses};
use crate::{IndexMap, IndexSet};

struct SymbolEntry<'a> {
    function: &'a ResolvedFunction<'a>,
    /// Each sampled address, with a column and its count there.
    details: Vec<(&'a Detail, usize, u64)>,
}

pub(super) struct Tables<'a> {
    options: &'a XmlOptions,
    /// The symbols in the order in which the report first mentions them. An index is an id.
    symbols: IndexMap<(ImageId, &'a str), SymbolEntry<'a>>,
}

impl<'a> Tables<'a> {
    pub fn new(options: &'a XmlOptions) -> Self {
        let symbols = IndexMap::default();
        Self { options, symbols }
    }

    pub fn id(&mut self, function: &'a ResolvedFunction<'a>) -> usize {
        let entry = self.symbols.entry((function.image, &function.symbol.name));
        let id = entry.index();
        let details = Vec::new();
        entry.or_insert(SymbolEntry { function, details });
        id
    }

    /// Returns the ids that the details get among those of the symbol, if there are any.
    pub fn add_details(
        &mut self,
        id: usize,
        details: Vec<(&'a Detail, ColumnCounts)>,
    ) -> Option<RangeInclusive<usize>> {
        let known = &mut self.symbols[id].details;
        let first = known.len();
        for (detail, counts) in details {
            known.extend(counts.iter().map(|(column, count)| (detail, column, count)));
        }
        (known.len() > first).then(|| first..=known.len() - 1)
    }

    pub fn write(
        &mut self,
        xml: &mut XmlWriter,
        items: &[XmlItem<'a>],
        classes: Option<&[String]>,
    ) -> io::Result<()> {
        let wide = has_wide_addresses(items.iter().map(|item| item.row.function));

        let functions = items.iter().flat_map(XmlItem::functions);
        let ids: IndexSet<_> = functions.map(|function| self.id(function)).collect();
        xml.open(Tag::new("symboltable"))?;
        for &id in &ids {
            let function = self.symbols[id].function;
            let mut tag = Tag::new("symboldata")
                .with("id", id)
                .gap(" ")
                .with("name", function.name());
            if let Some(at) = self.options.debug_info.then(|| function.line()).flatten() {
                tag = tag.with_path("file", &*at.file).with("line", at.line);
            }
            xml.empty(
                tag.gap(" ")
                    .with("startingaddr", address(function.symbol.address, wide)),
            )?;
        }
        xml.close()?;
        if self.options.details {
            self.write_details(xml, classes, wide)?;
            self.write_bytes(xml, &ids)?;
        }
        Ok(())
    }

    fn write_details(
        &self,
        xml: &mut XmlWriter,
        classes: Option<&[String]>,
        wide: bool,
    ) -> io::Result<()> {
        xml.open(Tag::new("detailtable"))?;
        for (id, symbol) in self.symbols.values().enumerate() {
            xml.open(Tag::new("symboldetails").with("id", id))?;
            for (id, &(detail, column, count)) in symbol.details.iter().enumerate() {
                let tag = Tag::new("detaildata").with("id", id).gap(" ");
                let mut tag = tag.with("vmaoffset", address(detail.address, wide));
                if let Some(at) = &detail.line {
                    if symbol
                        .function
                        .line()
                        .is_none_or(|start| start.file != at.file)
                    {
                        tag = tag.with_path("file", &*at.file);
                    }
                    tag = tag.with("line", at.line);
                }
                xml.open(tag)?;
                xml.count(Some(classes.map_or("", |classes| &classes[column])), count)?;
                xml.close()?;
            }
            xml.close()?;
        }
        xml.close()
    }

    fn write_bytes(&self, xml: &mut XmlWriter, ids: &IndexSet<usize>) -> io::Result<()> {
        xml.open(Tag::new("bytestable"))?;
        for &id in ids {
            let function = self.symbols[id].function;
            if let Some(bytes) = function.symbols().bytes(&function.symbol) {
                xml.open(Tag::new("bytes").with("id", id))?;
                bytes
                    .iter()
                    .try_for_each(|byte| write!(xml.out, "{byte:02X}"))?;
                xml.close()?;
            }
        }
        xml.close()
    }
}
