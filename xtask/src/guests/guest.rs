//! The guests that there are.

use std::path::PathBuf;

use crate::architecture::Architecture;

pub struct Guest {
    pub architecture: Architecture,
    pub kernel: Kernel,
    /// Whether the emulated CPU is a POWER9, in place of the architecture's usual one.
    pub is_power9: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Kernel {
    Debian12,
    /// Linux 5.10, the oldest that Debian's mirrors have.
    Debian11,
    /// An image that was built elsewhere, with its drivers built in.
    Given(PathBuf),
}

impl Guest {
    pub fn all_of(architecture: Architecture) -> Vec<Self> {
        let usual = || Self::booting(architecture, Kernel::Debian12);
        let second = match architecture {
            // Debian has no kernel for it.
            Architecture::Ppc64 => return Vec::new(),
            Architecture::X86_64 => Some(Self::booting(architecture, Kernel::Debian11)),
            Architecture::Ppc64le => Some(Self {
                is_power9: true,
                ..usual()
            }),
            _ => None,
        };
        [usual()].into_iter().chain(second).collect()
    }

    pub fn booting(architecture: Architecture, kernel: Kernel) -> Self {
        Self {
            architecture,
            kernel,
            is_power9: false,
        }
    }

    /// Where its file system is made, and its results are kept.
    pub fn directory(&self) -> PathBuf {
        crate::cross_directory().join("guests").join(self.name())
    }

    pub fn name(&self) -> String {
        self.kernel_name() + if self.is_power9 { "-power9" } else { "" }
    }

    pub fn kernel_name(&self) -> String {
        let suffix = match self.kernel {
            Kernel::Debian12 => "",
            Kernel::Debian11 => "-5.10",
            Kernel::Given(_) => "-given",
        };
        format!("{}{suffix}", self.architecture.name())
    }
}
