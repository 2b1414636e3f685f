//! What HotSpot says of itself in its file of counters, `hsperfdata_USER/PID`.

use std::io::Read;

use memchr::memmem;

/// HotSpot makes no larger file.
const MAX_SIZE: u64 = 2 << 20;

pub struct Counters {
    pub has_started: bool,
    pub allows_attaching: bool,
}

impl Counters {
    /// `None` if the file cannot be read, or the JVM has yet to fill it in.
    pub fn read(file: impl Read) -> Option<Self> {
        let mut bytes = Vec::new();
        file.take(MAX_SIZE).read_to_end(&mut bytes).ok()?;
        // A counter's value follows its name, after zeros that align it.
        let after = |name: &[u8]| Some(memmem::find(&bytes, name)? + name.len());
        let end_of_start = bytes.get(after(b"sun.rt.createVmEndTime\0")?.next_multiple_of(8)..)?;
        // This value has a digit for each capability, and attaching is the first.
        let capabilities = &bytes[after(b"sun.rt.jvmCapabilities\0")?..];
        Some(Self {
            has_started: end_of_start.get(..8)? != [0; 8],
            allows_attaching: *capabilities.iter().take(8).find(|&&byte| byte != 0)? == b'1',
        })
    }
}
