//! The cause of a failed `perf_event_open`, and its cure.

use std::{fs, io};

/// What an error of `perf_event_open` means on this machine, and what to change.
pub fn explain_refusal(error: &io::Error) -> String {
    // An error that is not the kernel's own has its cure already.
    if error.get_ref().is_some() {
        return error.to_string();
    }
    let paranoid = fs::read_to_string("/proc/sys/kernel/perf_event_paranoid");
    let paranoid = paranoid.ok().and_then(|text| text.trim().parse().ok());
    let status = host::read_status("/proc/self".as_ref());
    let is_filtered = status.is_ok_and(|status| status.seccomp == Some(libc::SECCOMP_MODE_FILTER));
    let advice = advice(error.raw_os_error(), paranoid, is_filtered);
    let message = error.to_string();
    let strerror = message.split(" (os error").next().unwrap_or_default();
    format!("perf_event_open failed with {strerror}\n{advice}")
}

fn advice(errno: Option<i32>, paranoid: Option<i32>, is_filtered: bool) -> String {
    match (errno.unwrap_or(0), paranoid) {
        (libc::EACCES, Some(level @ 3..)) => format!(
            "/proc/sys/kernel/perf_event_paranoid is {level}, which forbids perf events to \
             ordinary users.\nRun as root, or have it lowered: sysctl kernel.perf_event_paranoid=2"
        ),
        (libc::EPERM | libc::EACCES | libc::ENOSYS, _) if is_filtered => {
            "A seccomp filter is in force, and may forbid perf events. In a container, allow \
             perf_event_open or add CAP_PERFMON (docker run --cap-add PERFMON).\n\
             /proc/sys/kernel/perf_event_paranoid must allow them too."
                .into()
        }
        (libc::EPERM | libc::EACCES, Some(level @ 1..)) => format!(
            "/proc/sys/kernel/perf_event_paranoid is {level}. Ordinary users need 1 or less to \
             measure the kernel and 0 or less to measure whole CPUs, and can measure only their \
             own processes.\nRun as root or with CAP_PERFMON, or have it lowered: \
             sysctl kernel.perf_event_paranoid={}",
            level - 1
        ),
        (libc::EPERM | libc::EACCES, _) => {
            "The process belongs to another user, or a security policy such as SELinux forbids \
             perf events. Run as root, or check the policy's log."
                .into()
        }
        (libc::ENOSYS, _) => {
            "This kernel was built without CONFIG_PERF_EVENTS, or an emulator or sandbox hides it."
                .into()
        }
        (libc::EMFILE | libc::ENFILE, _) => {
            "Too many files are open: each event takes one for every thread and CPU. \
             Raise the limit (ulimit -n), or ask for fewer events."
                .into()
        }
        (libc::ESRCH, _) => "The process has exited.".into(),
        (libc::EBUSY, _) => "Another program or the hypervisor holds the counters.".into(),
        (libc::ENOMEM, _) => "The kernel is out of memory for perf events.".into(),
        _ => "The kernel does not take this event here. Run ophelp for those that work.".into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_advice_names_the_setting_that_is_in_the_way() {
        for (errno, paranoid, is_filtered, expected) in [
            (libc::EACCES, 3, false, "perf_event_paranoid=2"),
            (libc::EACCES, 4, true, "perf_event_paranoid=2"),
            (libc::EACCES, 2, false, "perf_event_paranoid=1"),
            (libc::EPERM, 2, true, "seccomp"),
            (libc::ENOSYS, 2, true, "seccomp"),
            (libc::ENOSYS, 2, false, "CONFIG_PERF_EVENTS"),
            (libc::EACCES, -1, false, "SELinux"),
            (libc::EMFILE, 2, false, "ulimit -n"),
        ] {
            let advice = advice(Some(errno), Some(paranoid), is_filtered);
            assert!(advice.contains(expected), "{advice}");
        }
    }
}
