//! Code that was compiled at run time.
