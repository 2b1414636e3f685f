//! The call chains that the kernel follows by itself.

mod digest;
mod entries;

pub(crate) use self::digest::{ChainDigest, Digester};
pub(crate) use self::entries::{
    Entry, UserChain, add_callers, add_power_callers, add_s390x_callers, length, stretches,
};
