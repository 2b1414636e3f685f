//! ophelp, and the event tables against an outside encoder.

mod libpfm;
mod ophelp;
mod tracepoints;
