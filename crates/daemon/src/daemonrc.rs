//! The state file, in which opcontrol leaves the settings for the daemon.
//!
//! It is made of a shell's `KEY=value` lines, but no shell of ours ever reads it.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io::ErrorKind;
use std::iter::repeat;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use profile::Notice;

use crate::error::{Error, Result, cannot};

/// What is wrong with a line.
type Problem = Box<dyn std::error::Error>;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Kernel {
    #[default]
    NotChosen,
    WithoutNames,
    File(PathBuf),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Separate {
    pub library: bool,
    pub kernel: bool,
    pub thread: bool,
    pub cpu: bool,
}

/// Numbers that tuned OProfile's driver. They are only kept; 0 stands for the default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Buffers {
    pub size: u32,
    pub watershed: u32,
    pub cpu_size: u32,
    pub s390_size: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Settings {
    pub session_dir: PathBuf,
    pub events: Vec<String>,
    pub separate: Separate,
    pub kernel: Kernel,
    /// Empty for all images.
    pub images: Vec<PathBuf>,
    pub buffers: Buffers,
    pub callgraph: u32,
    pub kernel_range: String,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            session_dir: sampledb::SYSTEM_SESSION_DIR.trim_end_matches('/').into(),
            events: Vec::new(),
            separate: Separate::default(),
            kernel: Kernel::NotChosen,
            images: Vec::new(),
            buffers: Buffers::default(),
            callgraph: 0,
            kernel_range: String::new(),
        }
    }
}

pub fn split_list(list: &OsStr) -> impl Iterator<Item = &OsStr> {
    let items = list.as_bytes().split(|&byte| byte == b',');
    items.filter(|item| !item.is_empty()).map(OsStr::from_bytes)
}

impl Settings {
    /// `None` if there is no such file. `tell` gets warnings about lines that need a shell.
    pub fn read(path: &Path, tell: impl Fn(Notice)) -> Result<Option<Self>> {
        match std::fs::read(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            text => Self::parse(path, &text.map_err(cannot("read", path))?, &tell).map(Some),
        }
    }

    fn parse(path: &Path, text: &[u8], tell: &dyn Fn(Notice)) -> Result<Self> {
        let mut settings = Self::default();
        let mut events = BTreeMap::new();
        let mut event_count = u32::MAX;
        let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
        let lines = text.split(|&byte| byte == b'\n').zip(1..);
        let lines =
            lines.flat_map(|(line, number)| line.split(|&byte| byte == b'\r').zip(repeat(number)));
        for (line, number) in lines {
            let line = line.trim_ascii();
            if line.is_empty() || line.starts_with(b"#") {
                continue;
            }
            let mut read = || {
                let (key, value) = assignment(line, tell)?;
                if let Some(index) = key.strip_prefix("CHOSEN_EVENTS") {
                    let index: u32 = index.trim_matches(['_', '[', ']']).parse()?;
                    events.insert(index, value.to_string_lossy().into_owned());
                } else if key == "NR_CHOSEN" {
                    event_count = parse_number(&value)?;
                } else {
                    settings.set(key, value)?;
                }
                Ok::<_, Problem>(())
            };
            read().map_err(|problem| Error::BadLine {
                path: path.to_owned(),
                number,
                line: String::from_utf8_lossy(line).into_owned(),
                problem: problem.to_string(),
            })?;
        }
        events.retain(|&index, event| index < event_count && !event.is_empty());
        settings.events = events.into_values().collect();
        Ok(settings)
    }

    fn set(&mut self, key: &str, value: OsString) -> Result<(), Problem> {
        let number = || parse_number(&value);
        match key {
            "SESSION_DIR" if !value.is_empty() => self.session_dir = value.into(),
            "SEPARATE_LIB" => self.separate.library = number()? != 0,
            "SEPARATE_KERNEL" => self.separate.kernel = number()? != 0,
            "SEPARATE_THREAD" => self.separate.thread = number()? != 0,
            "SEPARATE_CPU" => self.separate.cpu = number()? != 0,
            "VMLINUX" if value == "none" => self.kernel = Kernel::WithoutNames,
            "VMLINUX" if !value.is_empty() => self.kernel = Kernel::File(value.into()),
            "IMAGE_FILTER" => self.images = split_list(&value).map(PathBuf::from).collect(),
            "BUF_SIZE" => self.buffers.size = number()?,
            "BUF_WATERSHED" => self.buffers.watershed = number()?,
            "CPU_BUF_SIZE" => self.buffers.cpu_size = number()?,
            "S390_HW_SAMPLER_BUFSIZE" => self.buffers.s390_size = number()?,
            "CALLGRAPH" => self.callgraph = number()?,
            "KERNEL_RANGE" => self.kernel_range = value.to_string_lossy().into_owned(),
            // Each release of OProfile had some keys of its own.
            _ => {}
        }
        Ok(())
    }

    /// A path, `none`, or empty if no choice was made.
    pub fn vmlinux(&self) -> &OsStr {
        match &self.kernel {
            Kernel::NotChosen => OsStr::new(""),
            Kernel::WithoutNames => OsStr::new("none"),
            Kernel::File(path) => path.as_os_str(),
        }
    }

    pub fn image_filter(&self) -> OsString {
        let paths: Vec<_> = self.images.iter().map(|path| path.as_os_str()).collect();
        paths.join(OsStr::new(","))
    }

    /// The file's contents, with the keys in OProfile's order.
    pub fn to_text(&self) -> Vec<u8> {
        let mut text = Vec::new();
        let mut put = |key: &str, value: OsString| {
            let is_optional = ["BUF_", "KERNEL_", "S390_"]
                .iter()
                .any(|k| key.starts_with(k));
            if !is_optional || !(value.is_empty() || value == "0") {
                text.extend([key.as_bytes(), b"=", &quote(value.as_bytes()), b"\n"].concat());
            }
        };
        let number = |number: u32| OsString::from(number.to_string());
        put("SESSION_DIR", self.session_dir.clone().into());
        for (index, event) in self.events.iter().enumerate() {
            put(&format!("CHOSEN_EVENTS_{index}"), event.into());
        }
        put("NR_CHOSEN", number(self.events.len() as u32));
        put("SEPARATE_LIB", number(self.separate.library.into()));
        put("SEPARATE_KERNEL", number(self.separate.kernel.into()));
        put("SEPARATE_THREAD", number(self.separate.thread.into()));
        put("SEPARATE_CPU", number(self.separate.cpu.into()));
        put("VMLINUX", self.vmlinux().into());
        put("IMAGE_FILTER", self.image_filter());
        put("BUF_SIZE", number(self.buffers.size));
        put("BUF_WATERSHED", number(self.buffers.watershed));
        put("CPU_BUF_SIZE", number(self.buffers.cpu_size));
        put("CALLGRAPH", number(self.callgraph));
        put("KERNEL_RANGE", (&self.kernel_range).into());
        put("XENIMAGE", "none".into());
        put("S390_HW_SAMPLER_BUFSIZE", number(self.buffers.s390_size));
        text
    }
}

fn parse_number(value: &OsStr) -> Result<u32, Problem> {
    match &*value.to_string_lossy() {
        "" => Ok(0),
        text => text.parse().or(Err("the value is not a number".into())),
    }
}

/// Quotes a value that a script that sources the file would otherwise take for commands.
fn quote(value: &[u8]) -> Vec<u8> {
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_:,./+".contains(byte);
    if value.iter().all(is_plain) {
        return value.to_vec();
    }
    let parts: Vec<_> = value.split(|&byte| byte == b'\'').collect();
    [b"'", &parts.join(&b"'\\''"[..])[..], b"'"].concat()
}

/// Takes a line apart as a shell would, with quotes, backslashes and a comment at its end.
fn assignment<'a>(line: &'a [u8], tell: &dyn Fn(Notice)) -> Result<(&'a str, OsString), Problem> {
    let line = line.strip_prefix(b"export ").unwrap_or(line);
    let equals = line.iter().position(|&byte| byte == b'=');
    let (key, rest) = line.split_at(equals.ok_or("it is not of the form KEY=value")?);
    let mut bytes = rest[1..].trim_ascii_start().iter();
    let (mut value, mut quote, mut is_for_shell) = (Vec::new(), None, false);
    while let Some(&byte) = bytes.next() {
        match (quote, byte) {
            (None, b'\'' | b'"') => quote = Some(byte),
            (Some(open), _) if open == byte => quote = None,
            (None, b'\\') => value.extend(bytes.next()),
            (Some(b'"'), b'\\') if matches!(bytes.as_slice(), [b'$' | b'`' | b'"' | b'\\', ..]) => {
                value.extend(bytes.next());
            }
            (None | Some(b'"'), b'$' | b'`') | (None, b'~') if byte != b'~' || value.is_empty() => {
                is_for_shell = true;
                value.push(byte);
            }
            (None, b' ' | b'\t') if bytes.as_slice().trim_ascii_start().starts_with(b"#") => break,
            _ => value.push(byte),
        }
    }
    if is_for_shell {
        let line = String::from_utf8_lossy(line);
        tell(Notice::warning(format!(
            "the setting {line} is taken as it stands; only a shell would expand it"
        )));
    }
    if quote.is_some() {
        return Err("a quote is not closed".into());
    }
    Ok((str::from_utf8(key.trim_ascii())?, OsString::from_vec(value)))
}
