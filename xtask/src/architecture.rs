//! The architectures that the tools are built for, and what other programs call them.

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Architecture {
    S390x,
    /// Big-endian, with ELFv1
    Ppc64,
    Ppc64le,
    Aarch64,
    #[value(name = "x86_64", alias = "x86-64")]
    X86_64,
}

impl Architecture {
    /// Those that Debian has kernels and programs for.
    pub const IN_DEBIAN: [Self; 4] = [Self::S390x, Self::Ppc64le, Self::Aarch64, Self::X86_64];

    /// The name that `uname -m` prints.
    pub fn name(self) -> &'static str {
        match self {
            Self::S390x => "s390x",
            Self::Ppc64 => "ppc64",
            Self::Ppc64le => "ppc64le",
            Self::Aarch64 => "aarch64",
            Self::X86_64 => "x86_64",
        }
    }

    pub fn debian_name(self) -> &'static str {
        match self {
            Self::S390x => "s390x",
            Self::Ppc64 => "ppc64",
            Self::Ppc64le => "ppc64el",
            Self::Aarch64 => "arm64",
            Self::X86_64 => "amd64",
        }
    }

    fn compiler_name(self) -> &'static str {
        match self {
            Self::Ppc64 => "powerpc64",
            Self::Ppc64le => "powerpc64le",
            _ => self.name(),
        }
    }

    pub fn target(self) -> String {
        format!("{}-unknown-linux-gnu", self.compiler_name())
    }

    /// The name that GNU's tools have for the target.
    pub fn triple(self) -> String {
        format!("{}-linux-gnu", self.compiler_name())
    }

    /// The file name of glibc's dynamic loader.
    pub fn loader(self) -> &'static str {
        match self {
            Self::S390x | Self::Ppc64 => "ld64.so.1",
            Self::Ppc64le => "ld64.so.2",
            Self::Aarch64 => "ld-linux-aarch64.so.1",
            Self::X86_64 => "ld-linux-x86-64.so.2",
        }
    }

    /// The name of `gcc` or one of the binutils.
    pub fn tool(self, tool: &str) -> String {
        format!("{}-{tool}", self.triple())
    }

    /// The name of one of Cargo's variables for this target.
    pub fn variable(self, setting: &str) -> String {
        let target = self.target().to_uppercase().replace('-', "_");
        format!("CARGO_TARGET_{target}_{setting}")
    }
}
