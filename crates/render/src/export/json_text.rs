//! Writes a document as JSON text.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};

/// Where the text will stand.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum JsonText {
    Alone,
    /// Without any `<`, so that nothing in the text can end its `script` element.
    InScript,
}

impl JsonText {
    pub fn write(self, out: &mut dyn Write, document: &impl Serialize) -> io::Result<()> {
        Ok(document.serialize(&mut Serializer::with_formatter(out, self))?)
    }
}

impl Formatter for JsonText {
    fn write_string_fragment<W: Write + ?Sized>(
        &mut self,
        out: &mut W,
        text: &str,
    ) -> io::Result<()> {
        match self {
            Self::Alone => out.write_all(text.as_bytes()),
            Self::InScript => out.write_all(text.replace('<', "\\u003c").as_bytes()),
        }
    }

    /// A value that is serialized as bytes has made its own JSON text.
    fn write_byte_array<W: Write + ?Sized>(&mut self, out: &mut W, text: &[u8]) -> io::Result<()> {
        out.write_all(text)
    }
}
