//! Queries, views and changes of profiles. It opens no file itself, and prints nothing.
//!
//! A report takes three steps, and each knows only the ones before it:
//!
//! 1. A [`Query`] filters a profile, and divides it into groups and columns, each by a
//!    [`Dimension`]. The result is a [`SampleSelection`].
//! 2. [`NamedCode`] names the selection's frames.
//! 3. A [`view`] folds the named samples into plain data, or [`changes`] judges two sides.
//!
//! ```
//! use oprofile_analysis::view::SymbolList;
//! use oprofile_analysis::{NamedCode, Naming, Query, Request, SampleSelection, SelectionInput};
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
//! let query = &Query::new(Request::parse(&["image:*/app".into()], |_| None)?.first);
//! let locator = &symbols::Locator::new(Default::default(), &[])?;
//! let scope = Default::default();
//! let selection = SampleSelection::new(SelectionInput { profile, scope, query, locator });
//! let code = NamedCode::new(&selection, locator, &Naming::default());
//! let row = &SymbolList::new(&code).rows[0];
//! assert_eq!((row.function.name(), row.counts.get(0)), ("main", 3));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![forbid(unsafe_code)]

mod code;
mod counts;
mod dimension;
mod error;
mod events;
mod names;
mod pairing;
mod query;
mod selection;
mod specification;
mod time;

pub mod changes;
pub mod findings;
pub mod notices;
pub mod preorder;
pub mod view;

pub use code::{
    FunctionId, NamedCode, Naming, Reach, ResolvedFunction, SymbolFilter, UnmatchedNames,
};
pub use counts::{ColumnCounts, share};
pub use dimension::{Coordinates, Dimension, Value};
pub use error::SpecificationError;
pub use events::{event_title, is_timer_interrupt, is_traced, is_wall_clock};
pub use names::{NameId, NamedImage, shown};
pub use pairing::{PairedFunction, Pairing, PairingRule};
pub use query::{Arcs, Capacity, Dependents, Query};
pub use selection::{
    CUT_SHORT, CallerInfo, Column, Columns, ColumnsConflict, Group, GroupKey, SampleSelection,
    SelectedArc, SelectedCell, SelectedSample, SelectionInput, StackEnds,
};
pub use specification::{
    Condition, Cut, CutOutcome, Filter, FindFile, Request, Scope, Specification, split_list,
};
pub use symbols::Pattern;
pub use time::{Clock, Intervals, TimeRange, TimeWindow, duration, seconds};

type HashMap<K, V> = std::collections::HashMap<K, V, foldhash::fast::RandomState>;
type HashSet<K> = std::collections::HashSet<K, foldhash::fast::RandomState>;
type IndexMap<K, V> = indexmap::IndexMap<K, V, foldhash::fast::RandomState>;
type IndexSet<K> = indexmap::IndexSet<K, foldhash::fast::RandomState>;
