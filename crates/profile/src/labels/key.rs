//! The kinds of label, and what reports need to know about each.

use super::WaitKind;

/// The kinds of label. A key is a word of profile specifications and a value of `--by`, and the
/// profile file stores a key by its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum LabelKey {
    /// The name that the thread had at the time.
    Thread,
    /// A path as in `/proc/PID/cgroup`.
    Cgroup,
    /// The name of a [`State`].
    State,
    /// The id of the process, in decimal.
    Pid,
    /// The name of a [`WaitKind`].
    Wait,
    /// A [`Waker`](super::Waker) as it is displayed.
    Waker,
    /// The traced function or system call.
    Call,
    /// The path, or the kind and address of the socket, behind a call's or a wait's descriptor.
    File,
    /// A [`Latency`](super::Latency) as it is displayed.
    Latency,
    /// The name of the error with which a traced system call failed, such as `ENOENT`.
    Error,
}

/// What reports need to know about a key.
struct Description {
    name: &'static str,
    plural: &'static str,
    what_is_recorded: &'static str,
    how_to_record: &'static str,
    fixed_values: &'static [&'static str],
    has_paths: bool,
    pattern_advice: &'static str,
}

impl LabelKey {
    pub const ALL: [Self; 10] = [
        Self::Thread,
        Self::Cgroup,
        Self::State,
        Self::Pid,
        Self::Wait,
        Self::Waker,
        Self::Call,
        Self::File,
        Self::Latency,
        Self::Error,
    ];

    fn description(self) -> Description {
        let plain = |name, plural, what_is_recorded, how_to_record| Description {
            name,
            plural,
            what_is_recorded,
            how_to_record,
            fixed_values: &[],
            has_paths: false,
            pattern_advice: "",
        };
        const WALL_CLOCK: &str = "Record with operf --wall-clock.";
        const TRACE: &str = "Record with operf --trace, as in --trace='sys:*'.";
        match self {
            Self::Thread => Description {
                pattern_advice: "A pattern must match the whole name, of which the kernel keeps \
                                 15 bytes.",
                ..plain(
                    "thread",
                    "threads",
                    "thread names",
                    "OProfile and earlier releases did not record them, and perf does not \
                     always. Record again with this release's operf.",
                )
            },
            Self::Cgroup => Description {
                has_paths: true,
                pattern_advice: "A pattern must match the whole path, as '*/nginx.service' does.",
                ..plain(
                    "cgroup",
                    "cgroups",
                    "cgroup labels",
                    "OProfile and earlier releases did not record them. Record again with this \
                     release's operf, or with perf record --all-cgroups.",
                )
            },
            Self::State => Description {
                fixed_values: &["running", "ready", "blocked"],
                ..plain("state", "states", "the states of threads", WALL_CLOCK)
            },
            Self::Pid => plain(
                "pid",
                "processes",
                "the ids of processes",
                "OProfile and earlier releases did not record them. Record again with this \
                 release's operf.",
            ),
            Self::Wait => Description {
                fixed_values: &WaitKind::NAMES,
                ..plain("wait", "waits", "the kinds of waits", WALL_CLOCK)
            },
            Self::Waker => Description {
                pattern_advice: "A pattern must match the whole text, as 'janitor *' does.",
                ..plain(
                    "waker",
                    "wakers",
                    "the wakers of threads",
                    "Record with operf --wall-clock as root, outside any pid namespace.",
                )
            },
            Self::Call => plain("call", "calls", "traced calls", TRACE),
            Self::File => Description {
                has_paths: true,
                pattern_advice: "A pattern must match the whole path, as '*/data.db' does.",
                ..plain(
                    "file",
                    "files",
                    "the files of calls or of waits",
                    "Record with operf --trace='sys:*', or with operf --wall-clock.",
                )
            },
            Self::Latency => plain("latency", "latencies", "the times of traced calls", TRACE),
            Self::Error => plain("error", "errors", "failed system calls", TRACE),
        }
    }

    /// Whether a recording that notes the key gives every count a value. Other keys apply only to
    /// some counts, as a file does.
    pub fn applies_to_all_counts(self) -> bool {
        matches!(self, Self::Thread | Self::Cgroup | Self::State | Self::Pid)
    }

    pub fn name(self) -> &'static str {
        self.description().name
    }

    /// The title of a list of the key's values.
    pub fn plural(self) -> &'static str {
        self.description().plural
    }

    /// What a session without this key lacks, as in "needs thread names".
    pub fn what_is_recorded(self) -> &'static str {
        self.description().what_is_recorded
    }

    /// The cure for a session without this key.
    pub fn how_to_record(self) -> &'static str {
        self.description().how_to_record
    }

    /// All the values that the key can have. A key with none takes any text, and patterns.
    pub fn fixed_values(self) -> &'static [&'static str] {
        self.description().fixed_values
    }

    /// Whether the values are paths, so that choosing one also chooses those below it.
    pub fn has_paths(self) -> bool {
        self.description().has_paths
    }

    /// What to tell a user whose pattern matches no value.
    pub fn pattern_advice(self) -> &'static str {
        self.description().pattern_advice
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|key| key.name() == name)
    }
}
