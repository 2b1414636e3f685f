//! ophelp's command line.

/// List the events that can be profiled and counted
///
/// With no options, lists the events that work on this machine, with their unit masks and minimum
/// counts. With an event's name, prints its code.
#[derive(Debug, clap::Parser)]
#[command(name = "ophelp")]
pub struct Flags {
    /// Use this CPU type, by id or number, in place of this machine's
    #[arg(short, long, value_name = "TYPE")]
    pub cpu_type: Option<String>,

    /// Print the name of the CPU type
    #[arg(short = 'r', long)]
    pub get_cpu_type: bool,

    /// Print the default event's specification
    #[arg(short = 'd', long)]
    pub get_default_event: bool,

    /// Print the unit mask of an event specification
    #[arg(short, long)]
    pub unit_mask: bool,

    /// Print the number that a named unit mask has in sample file names
    #[arg(short = 'E', long)]
    pub extra_mask: bool,

    /// Check event specifications, and print a counter for each
    #[arg(short = 'e', long)]
    pub check_events: bool,

    /// Print how events are encoded for the kernel; the specifications have no count
    #[arg(long)]
    pub encoding: bool,

    /// Event specifications have no count field, as for ocount
    #[arg(short, long)]
    pub ignore_count: bool,

    /// Check counts as for call graphs, unless DEPTH is 0
    #[arg(
        long,
        value_name = "DEPTH",
        default_value_t = 0,
        hide_default_value = true
    )]
    pub callgraph: u32,

    /// List as XML
    #[arg(short = 'X', long)]
    pub xml: bool,

    /// List only the events and unit masks whose names or descriptions hold all these words
    #[arg(short, long, value_name = "WORDS")]
    pub search: Option<String>,

    /// List the kernel's tracepoints, which --search also finds
    #[arg(long)]
    pub tracepoints: bool,

    /// List the CPU types that have an event table
    #[arg(long)]
    pub list_cpu_types: bool,

    /// An event's name, or event specifications
    #[arg(value_name = "EVENT")]
    pub events: Vec<String>,

    #[command(flatten)]
    help: crate::reporting::HelpFlags,
}
