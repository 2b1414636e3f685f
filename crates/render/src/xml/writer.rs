//! XML in OProfile's layout: no indentation, and a newline after each tag.

use std::ffi::OsStr;
use std::fmt::Display;
use std::io::{self, Write};

/// A start tag that is being put together.
pub(super) struct Tag {
    name: &'static str,
    attributes: String,
}

impl Tag {
    pub fn new(name: &'static str) -> Self {
        Self {
            name,
            attributes: String::new(),
        }
    }

    pub fn with(mut self, name: &str, value: impl Display) -> Self {
        self.attributes += &format!(" {name}=\"{}\"", escape(&value.to_string()));
        self
    }

    pub fn with_path(self, name: &str, path: impl AsRef<OsStr>) -> Self {
        self.with(name, path.as_ref().display())
    }

    pub fn with_some(self, name: &str, value: Option<impl Display>) -> Self {
        match value {
            Some(value) => self.with(name, value),
            None => self,
        }
    }

    /// Adds the white space that OProfile prints before the next attribute.
    pub fn gap(mut self, space: &str) -> Self {
        self.attributes += space;
        self
    }
}

pub(super) struct XmlWriter<'a> {
    pub out: &'a mut dyn Write,
    open: Vec<&'static str>,
}

impl<'a> XmlWriter<'a> {
    pub fn new(out: &'a mut dyn Write) -> io::Result<Self> {
        writeln!(out, "<?xml version=\"1.0\" ?>")?;
        let open = Vec::new();
        Ok(Self { out, open })
    }

    pub fn open(&mut self, tag: Tag) -> io::Result<()> {
        self.open.push(tag.name);
        let space = if tag.attributes.is_empty() { "" } else { " " };
        writeln!(self.out, "<{}{space}{}>", tag.name, tag.attributes)
    }

    pub fn close(&mut self) -> io::Result<()> {
        let name = self.open.pop().expect("each close follows an open");
        writeln!(self.out, "</{name}>")
    }

    /// Writes a `count` element.
    pub fn count(&mut self, class: Option<&str>, count: u64) -> io::Result<()> {
        self.open(Tag::new("count").with_some("class", class))?;
        write!(self.out, "{count}")?;
        self.close()
    }

    pub fn empty(&mut self, tag: Tag) -> io::Result<()> {
        writeln!(self.out, "<{} {}/>", tag.name, tag.attributes)
    }
}

fn escape(text: &str) -> String {
    quick_xml::escape::partial_escape(xml_text(text)).replace('"', "&quot;")
}

/// `text` without the characters that XML 1.0 cannot hold, even escaped.
pub(crate) fn xml_text(text: &str) -> String {
    profile::printable(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}
