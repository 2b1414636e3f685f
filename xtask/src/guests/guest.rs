//! The guests that there are.

use std::path::PathBuf;

use crate::architecture::Architecture;

pub struct Guest {
    pub architecture: Architecture,
    pub kernel: Kernel,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Kernel {
    Debian12,
    /// Linux 5.10, the oldest that Debian's mirrors have.
    Debian11,
    /// An image for x86-64 that was built elsewhere, with its drivers built in.
    Given(PathBuf),
}

impl Guest {
    pub fn all_of(architecture: Architecture) -> Vec<Self> {
        let mut kernels = vec![Kernel::Debian12];
        if architecture == Architecture::X86_64 {
            kernels.push(Kernel::Debian11);
        }
        let guest = |kernel| Self {
            architecture,
            kernel,
        };
        kernels.into_iter().map(guest).collect()
    }

    /// Where its file system is made, and its results are kept.
    pub fn directory(&self) -> PathBuf {
        crate::cross_directory().join("guests").join(self.name())
    }

    pub fn name(&self) -> String {
        let suffix = match self.kernel {
            Kernel::Debian12 => "",
            Kernel::Debian11 => "-5.10",
            Kernel::Given(_) => "-given",
        };
        format!("{}{suffix}", self.architecture.name())
    }
}
