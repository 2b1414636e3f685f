//! What the report tools share.
