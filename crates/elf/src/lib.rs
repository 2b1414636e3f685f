//! Bounded reading of ELF files, for the unwinder and the symbolizer alike.
