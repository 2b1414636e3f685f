//! The XML report, as `schemas/opreport.xsd` describes it.

mod body;
mod item;
mod setup;
mod tables;
mod writer;

pub use body::{call_graphs, symbols};
pub use setup::XmlOptions;
pub(crate) use writer::xml_text;
