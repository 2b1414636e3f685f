//! Selecting samples and computing views of them.
//!
//! A report takes three steps, and each knows only the ones before it:
//!
//! 1. A [`Specification`] picks a [`SampleSelection`] from a profile, divided into [`Columns`].
//!    Its [`Narrowing`] has cut the profile down before, and a [`Breakdown`] may form groups after.
//! 2. [`NamedCode`] names the selection's frames.
//! 3. A [`view`] folds the named samples into plain data.
//!
//! ```
//! use oprofile_analysis::view::SymbolList;
//! use oprofile_analysis::{NamedCode, Naming, Request, SampleSelection};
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
mod events;
mod facet;
mod filter;
mod names;
mod narrowing;
mod pairing;
mod pattern;
mod selection;
mod sessions;
mod shortcomings;
mod specification;
mod time;

pub mod changes;
pub mod preorder;
pub mod view;

pub use breakdown::{Breakdown, By, Group};
pub use code::{FunctionId, NamedCode, Naming, Reach, ResolvedFunction, SymbolFilter};
pub use columns::{Axis, AxisConflict, Column, Columns, Merge, is_timer_interrupt, is_wall_clock};
pub use counts::{ColumnCounts, share};
pub use events::{by_event, columns_by_event, counts_time, event_title, events, events_of_columns};
pub use facet::Facet;
pub use filter::Filter;
pub use names::{ALL_JIT_CODE, NameId, NamedImage, shown};
pub use narrowing::{Narrowed, Narrowing, NarrowingError};
pub use pairing::{Pairing, shared_paths};
pub use pattern::Pattern;
pub use selection::{CallerInfo, SampleSelection, SelectedArc, SelectedSample, SelectionOptions};
pub use shortcomings::shortcomings;
pub use specification::{Request, Specification, SpecificationError, split_list};
pub use time::{TimeRange, TimeWindow, seconds};

type HashMap<K, V> = std::collections::HashMap<K, V, foldhash::fast::RandomState>;
type HashSet<K> = std::collections::HashSet<K, foldhash::fast::RandomState>;
type IndexMap<K, V> = indexmap::IndexMap<K, V, foldhash::fast::RandomState>;
type IndexSet<K> = indexmap::IndexSet<K, foldhash::fast::RandomState>;
