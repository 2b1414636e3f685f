//! The architectures on which HotSpot's frames are known.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Machine {
    X86_64,
    Aarch64,
    Power,
    S390x,
}

impl Machine {
    /// The one that this program, and so any JVM that it reads, runs on.
    pub const THIS: Self = if cfg!(target_arch = "aarch64") {
        Self::Aarch64
    } else if cfg!(target_arch = "powerpc64") {
        Self::Power
    } else if cfg!(target_arch = "s390x") {
        Self::S390x
    } else {
        Self::X86_64
    };
}
