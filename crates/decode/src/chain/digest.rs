//! Recognises a chain that has been seen before, in any process that runs the same code.

use std::hash::{BuildHasher, Hash, Hasher};

use foldhash::quality::RandomState;
use profile::RuntimeAddr;

use super::entries::{UserChain, is_marker};
use unwind::AddressSpace;

/// Two hashes with their own random seeds. With 128 bits, no two chains are ever taken for one.
/// A digest tells code apart by its address in our memory, so it is good only while that code is held.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ChainDigest([u64; 2]);

impl Hash for ChainDigest {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.0[0]);
    }
}

#[derive(Debug, Default)]
pub(crate) struct Digester([RandomState; 2]);

impl Digester {
    #[inline]
    pub fn digest(&self, space: &AddressSpace, chain: UserChain<'_>) -> ChainDigest {
        let mut hashers = self.0.each_ref().map(RandomState::build_hasher);
        let mut add = |code: usize, position: u64| {
            let both = (code as u128) << 64 | u128::from(position);
            (hashers.iter_mut()).for_each(|hasher| hasher.write_u128(both));
        };
        let locate = |address| match space.find(address) {
            Some(mapping) => (mapping.code.key(), mapping.offset_of(address).0),
            None => (UNMAPPED, 0),
        };
        let (code, position) = chain.sampled.map_or((NO_ADDRESS, 0), locate);
        add(code, position << 1 | u64::from(chain.is_at_limit));
        let mut is_caller = false;
        for &entry in chain.entries {
            let (code, position) = match entry == 0 || is_marker(entry) {
                true => (NO_ADDRESS, entry),
                false => locate(RuntimeAddr(entry - u64::from(is_caller))),
            };
            add(code, position);
            is_caller = !is_marker(entry);
        }
        ChainDigest(hashers.map(|hasher| hasher.finish()))
    }
}

/// No code has these keys.
const NO_ADDRESS: usize = 0;
const UNMAPPED: usize = 1;
