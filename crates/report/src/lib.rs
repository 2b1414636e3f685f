//! Selecting samples, computing views of them and printing those.
//!
//! A report takes four steps, and each knows only the ones before it:
//!
//! 1. A [`Specification`] picks a [`SampleSelection`] from a profile, divided into [`Columns`].
//!    Its [`Narrowing`] has cut the profile down before, and a [`Breakdown`] may form groups after.
//! 2. [`NamedCode`] names the selection's frames.
//! 3. A [`view`] folds the named samples into plain data.
//! 4. [`text`], [`xml`], [`gmon`] or an [`export`] prints a view.
//!
//! ```
//! use oprofile_report::view::SymbolList;
//! use oprofile_report::{NamedCode, Naming, Request, SampleSelection};
//! use profile::*;
//!
//! // A profile with three samples in `main`.
//! let mut profile = Profile::default();
//! let event = profile.add_event(Event::default());
//! let image = Image::new("/bin/app", ImageKind::File, Identity::BuildId(vec![1; 20]));
//! let (start, address, name) = (Offset(0x100), LinkAddr(0x100), "main".to_owned());
//! let main = Function { start, size: 0x20, address, name };
//! let frame = profile.add_frame((image, Offset(0x104), Some(main)));
//! let stack = profile.stacks.push(StackId::ROOT, frame);
//! profile.add_samples(Context::new(event, frame.image), stack, 3);
//!
//! let spec = Request::parse(&["image:*/app".into()])?.first;
//! let locator = symbols::Locator::new(Default::default(), &[])?;
//! let selection = SampleSelection::new(profile, &spec, Default::default(), &locator);
//! let code = NamedCode::new(&selection, &locator, &Naming::default());
//! let row = &SymbolList::new(&code).rows[0];
//! assert_eq!((row.function.name(), row.counts.get(0)), ("main", 3));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![forbid(unsafe_code)]

mod breakdown;
mod code;
mod columns;
mod counts;
mod facet;
mod filter;
mod names;
mod narrowing;
mod objdump;
mod pattern;
mod preorder;
mod selection;
mod sessions;
mod shortcomings;
mod sources;
mod specification;

pub mod changes;
pub mod export;
pub mod gmon;
pub mod text;
pub mod view;
pub mod xml;

pub use breakdown::{Breakdown, By, Group};
pub use code::{FunctionId, NamedCode, Naming, Reach, ResolvedFunction, SymbolFilter};
pub use columns::{Axis, AxisConflict, Column, Columns, Merge};
pub use counts::{ColumnCounts, share};
pub use facet::Facet;
pub use filter::Filter;
pub use names::{NameId, NamedImage};
pub use narrowing::{ClockRange, Narrowed, Narrowing, NarrowingError, TimeWindow};
pub use objdump::{Objdump, ObjdumpError};
pub use selection::{CallerInfo, SampleSelection, SelectedSample, SelectionOptions};
pub use shortcomings::shortcomings;
pub use sources::{SourceFile, SourceSearch, source_lines};
pub use specification::{Request, Specification, SpecificationError, split_list};

type HashMap<K, V> = std::collections::HashMap<K, V, foldhash::fast::RandomState>;
type HashSet<K> = std::collections::HashSet<K, foldhash::fast::RandomState>;
type IndexMap<K, V> = indexmap::IndexMap<K, V, foldhash::fast::RandomState>;
type IndexSet<K> = indexmap::IndexSet<K, foldhash::fast::RandomState>;
