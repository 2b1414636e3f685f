//! Sample machines, and a kernel that answers as a closure says.

use std::path::Path;
use std::{fs, io};

use oprofile_events::{Choices, CpuInfo, CpuType, Encoding, Error, Host, Opener, Purpose, choose};
use tempfile::TempDir;

pub const SAMPLE: Purpose = Purpose::Sample { callgraph: false };
pub const CALLGRAPH: Purpose = Purpose::Sample { callgraph: true };
pub const HARDWARE: u32 = 0;
pub const SOFTWARE: u32 = 1;
pub const RAW: u32 = 4;

/// Answers with an errno, or 0 to accept.
pub struct Kernel<F: Fn(&Encoding, Option<u64>) -> i32>(pub F);

impl<F: Fn(&Encoding, Option<u64>) -> i32> Opener for Kernel<F> {
    fn try_open(&self, encoding: &Encoding, period: Option<u64>) -> io::Result<()> {
        match self.0(encoding, period) {
            0 => Ok(()),
            errno => Err(io::Error::from_raw_os_error(errno)),
        }
    }
}

pub fn takes_all() -> impl Opener {
    Kernel(|_, _| 0)
}

pub fn no_counters() -> impl Opener {
    Kernel(|event, _| {
        if event.pmu == SOFTWARE {
            0
        } else {
            libc::ENOENT
        }
    })
}

/// `kernel`, for an ordinary user at `perf_event_paranoid` 2.
pub fn paranoid(kernel: impl Opener) -> impl Opener {
    Kernel(move |event, period| match kernel.try_open(event, period) {
        _ if !event.exclude_kernel => libc::EACCES,
        result => result
            .err()
            .and_then(|error| error.raw_os_error())
            .unwrap_or(0),
    })
}

pub fn with_cpuinfo(cpuinfo: &str) -> CpuInfo {
    CpuInfo {
        cpuinfo: cpuinfo.to_owned(),
        ..CpuInfo::default()
    }
}

pub fn x86(vendor: &str, family: u32, model: u32, stepping: u32) -> CpuInfo {
    with_cpuinfo(&format!(
        "processor\t: 0\nvendor_id\t: {vendor}\ncpu family\t: {family}\nmodel\t\t: {model}\n\
         model name\t: A CPU @ 2.50GHz\nstepping\t: {stepping}\ncpu MHz\t\t: 2500.000\n"
    ))
}

pub fn s390(machine: &str) -> CpuInfo {
    with_cpuinfo(&format!(
        "vendor_id       : IBM/S390\n# processors    : 2\nbogomips per cpu: 3241.00\n\
         processor 0: version = FF,  identification = 0133E8,  machine = {machine}\n\n\
         cpu number      : 0\ncpu MHz dynamic : 5000\ncpu MHz static  : 5200\n"
    ))
}

pub fn arm(cores: &[(&str, &str)]) -> CpuInfo {
    let core = |(implementer, part): &(&str, &str)| {
        format!("processor\t: 0\nCPU implementer\t: {implementer}\nCPU part\t: {part}\n\n")
    };
    with_cpuinfo(&cores.iter().map(core).collect::<String>())
}

pub fn without_sysfs(machine: &CpuInfo) -> Host {
    Host::new(machine, Path::new("/nonexistent"))
}

pub fn skylake() -> Host {
    without_sysfs(&x86("GenuineIntel", 6, 0x5e, 3))
}

pub fn of_type(id: &str) -> Host {
    Host::of_type(CpuType::find(id).unwrap())
}

/// A directory of PMUs with these files.
pub fn sysfs(files: &[(&str, &str)]) -> TempDir {
    let devices = TempDir::new().unwrap();
    for (path, line) in files {
        let path = devices.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, format!("{line}\n")).unwrap();
    }
    devices
}

/// `specs` as they are given to `--events`.
pub fn try_choose(
    specs: &str,
    purpose: Purpose,
    host: &Host,
    kernel: &dyn Opener,
) -> Result<Choices, Error> {
    let specs: Vec<String> = match specs {
        "" => Vec::new(),
        _ => specs.split(',').map(str::to_owned).collect(),
    };
    choose(&specs, purpose, host, kernel)
}

#[track_caller]
pub fn assert_refused(result: Result<Choices, Error>, is_bad_specification: bool, text: &str) {
    let error = result.unwrap_err();
    assert!(error.to_string().contains(text), "{error}");
    assert_eq!(
        error.is_bad_specification(),
        is_bad_specification,
        "{error}"
    );
}
