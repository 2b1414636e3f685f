//! Output formats for other programs to read.
