//! The architectures that the tools are built for, and what other programs call them.

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Architecture {
    S390x,
    Ppc64le,
    Aarch64,
    #[value(name = "x86_64", alias = "x86-64")]
    X86_64,
}

impl Architecture {
    /// The name that `uname -m` prints.
    pub fn name(self) -> &'static str {
        match self {
            Self::S390x => "s390x",
            Self::Ppc64le => "ppc64le",
            Self::Aarch64 => "aarch64",
            Self::X86_64 => "x86_64",
        }
    }

    pub fn debian_name(self) -> &'static str {
        match self {
            Self::S390x => "s390x",
            Self::Ppc64le => "ppc64el",
            Self::Aarch64 => "arm64",
            Self::X86_64 => "amd64",
        }
    }

    fn compiler_name(self) -> &'static str {
        match self {
            Self::Ppc64le => "powerpc64le",
            _ => self.name(),
        }
    }

    pub fn target(self) -> String {
        format!("{}-unknown-linux-gnu", self.compiler_name())
    }

    /// The name of `gcc` or one of the binutils.
    pub fn tool(self, tool: &str) -> String {
        format!("{}-linux-gnu-{tool}", self.compiler_name())
    }

    /// The name of one of Cargo's variables for this target.
    pub fn variable(self, setting: &str) -> String {
        let target = self.target().to_uppercase().replace('-', "_");
        format!("CARGO_TARGET_{target}_{setting}")
    }
}
