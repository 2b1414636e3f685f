//! Binaries are built in every way that users' are, and known places in them are looked up.

mod changing_files;
mod debug_files;
mod demangling;
mod descriptors;
mod dwarf;
mod go;
mod hostile;
mod identity;
mod modules;
mod names;
mod peers;
mod support;
mod unnamed;
