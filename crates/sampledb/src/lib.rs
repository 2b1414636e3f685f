//! Profiles on disk: the profile file, OProfile's sample tree, sessions and archives.

#![forbid(unsafe_code)]
