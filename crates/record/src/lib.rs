//! Kernel records to profile: ordering, address spaces, unwinding, counting.

#![forbid(unsafe_code)]
