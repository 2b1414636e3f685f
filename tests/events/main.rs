//! ophelp, and the event tables against an outside encoder.

mod ophelp;
