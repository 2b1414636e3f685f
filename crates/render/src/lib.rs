//! Prints the views of `analysis`: as [`text`], [`xml`], [`gmon`] or an [`export`].
//!
//! ```
//! let scope = analysis::Scope { window: None, label_words: vec!["thread:main".into()] };
//! assert_eq!(oprofile_render::text::scope_lines(&scope), ["Only the samples of thread:main"]);
//! ```

#![forbid(unsafe_code)]

pub mod export;
pub mod gmon;
pub mod text;
pub mod xml;

type HashMap<K, V> = std::collections::HashMap<K, V, foldhash::fast::RandomState>;
type HashSet<K> = std::collections::HashSet<K, foldhash::fast::RandomState>;
type IndexMap<K, V> = indexmap::IndexMap<K, V, foldhash::fast::RandomState>;
type IndexSet<K> = indexmap::IndexSet<K, foldhash::fast::RandomState>;
