//! From /proc/cpuinfo, the auxiliary vector and CPUID to a CPU type.

use oprofile_events::{CpuInfo, Host};

use crate::machines::*;

fn id(machine: &CpuInfo) -> String {
    without_sysfs(machine).cpu().id
}

#[test]
fn intel_by_model_and_stepping() {
    for (model, stepping, expected) in [
        (0x0f, 6, "core_2"),
        (0x3f, 2, "haswell"),
        (0x55, 4, "skylake"),
        (0x55, 7, "cascadelakex"),
        (0x55, 11, "cascadelakex"),
        (0x6a, 6, "icelakex"),
        (0x8f, 8, "sapphirerapids"),
        (0xad, 1, "graniterapids"),
        (0xb7, 1, "alderlake"),
        (0xfe, 0, "arch_perfmon"),
    ] {
        let machine = x86("GenuineIntel", 6, model, stepping);
        assert_eq!(id(&machine), format!("i386/{expected}"));
    }
    assert_eq!(id(&x86("GenuineIntel", 19, 0x55, 4)), "i386/arch_perfmon");

    let mut machine = x86("GenuineIntel", 6, 0x86, 0);
    assert_eq!(id(&machine), "i386/snowridgex");
    machine
        .cpuinfo
        .insert_str(0, "model name\t: Intel Xeon Processor (Icelake)\n");
    assert_eq!(id(&machine), "i386/icelakex");
}

#[test]
fn amd_by_family_and_model() {
    for (family, model, expected) in [
        (0x10, 2, "family10"),
        (0x16, 0, "generic"),
        (0x17, 0x01, "zen1"),
        (0x17, 0x31, "zen2"),
        (0x19, 0x01, "zen3"),
        (0x19, 0x50, "zen3"),
        (0x19, 0x11, "zen4"),
        (0x19, 0xa0, "zen4"),
        (0x1a, 0x02, "zen5"),
        (0x1a, 0x50, "zen6"),
        (0x1b, 0, "generic"),
    ] {
        let machine = x86("AuthenticAMD", family, model, 0);
        assert_eq!(id(&machine), format!("x86-64/{expected}"));
    }
    assert_eq!(id(&x86("HygonGenuine", 0x18, 0, 1)), "x86-64/zen1");
}

#[test]
fn power_in_native_and_compatibility_modes() {
    const ARCHITECTED: &str = "architected_events_v1";
    let own = sysfs(&[("cpu/type", "4"), ("cpu/format/mark", "config:8")]);
    let generic = sysfs(&[("cpu/type", "4"), ("cpu/format/pmc", "config:16-19")]);
    for (cpu, version, driver, expected) in [
        ("POWER7+ (architected)", "004a", &generic, "power7"),
        ("POWER8E (raw), altivec supported", "004b", &own, "power8"),
        ("POWER8NVL (raw)", "004c", &own, "power8"),
        ("POWER9, altivec supported", "004e", &own, "power9"),
        ("POWER10 (architected)", "0080", &own, "power10"),
        ("Power11 (architected)", "0082", &own, "power11"),
        ("POWER7 (architected)", "004b", &own, "power8"),
        ("POWER8 (architected)", "004e", &own, "power9"),
        ("POWER10 (architected)", "0082", &own, "power11"),
        ("POWER9 (architected)", "0080", &own, ARCHITECTED),
        ("POWER8 (architected)", "0080", &own, ARCHITECTED),
        // Kernels that do not know the chip.
        ("POWER9 (architected)", "0080", &generic, ARCHITECTED),
        ("POWER10 (architected)", "0082", &generic, ARCHITECTED),
        // Chips that we do not know.
        ("POWER10 (architected)", "0099", &own, ARCHITECTED),
        ("POWER12", "0099", &own, ARCHITECTED),
    ] {
        let machine = with_cpuinfo(&format!(
            "processor\t: 0\ncpu\t\t: {cpu}\nclock\t\t: 3425.000000MHz\n\
             revision\t: 2.1 (pvr {version} 0201)\n\nplatform\t: pSeries\n"
        ));
        let found = Host::new(&machine, driver.path()).cpu();
        let expected = (format!("ppc64/{expected}"), 3425.0);
        assert_eq!((found.id, found.mhz), expected, "{cpu} on {version}");
    }
}

#[test]
fn s390_by_machine_type() {
    for (machine, expected) in [
        ("2827", "zEC12"),
        ("2965", "z13"),
        ("3906", "z14"),
        ("8561", "z15"),
        ("3932", "z16"),
        ("9175", "z17"),
        ("A0F1", "generic"),
    ] {
        assert_eq!(id(&s390(machine)), format!("s390/{expected}"));
    }
    assert_eq!(without_sysfs(&s390("3931")).cpu().mhz, 5200.0);
}

#[test]
fn arm_by_implementer_and_part() {
    let (a53, a57) = (("0x41", "0xd03"), ("0x41", "0xd07"));
    for (cores, expected) in [
        (&[a53, a53][..], "ca53"),
        (&[("0x41", "0xd0c")], "neoverse-n1"),
        (&[("0x41", "0xd4f")], "neoverse-v2"),
        (&[("0x43", "0x0af")], "thunderx2"),
        (&[("0x61", "0x022")], "pmuv3"),
        (&[a53, a57], "pmuv3"),
    ] {
        assert_eq!(id(&arm(cores)), format!("arm/armv8-{expected}"));
    }
}

#[test]
fn an_unknown_cpu_has_the_portable_events() {
    for cpuinfo in [
        "",
        "vendor_id : CentaurHauls\n",
        "cpu : e6500\nclock : nanMHz\n",
    ] {
        let host = without_sysfs(&with_cpuinfo(cpuinfo));
        assert_eq!((host.cpu().id.as_str(), host.cpu().mhz), ("generic", 0.0));
        let chosen = try_choose("INST_RETIRED:100000", SAMPLE, &host, &takes_all()).unwrap();
        let encoding = &chosen.events[0].encodings[0];
        assert_eq!((encoding.pmu, encoding.config), (HARDWARE, 1));
    }
}

#[test]
fn cpuid_tells_the_counters_and_the_missing_events() {
    let host = without_sysfs(&CpuInfo {
        perfmon_leaf: Some((0x0730_0803, 1 << 2)),
        ..x86("GenuineIntel", 6, 0x3f, 2)
    });
    let has = |name| {
        host.table()
            .unwrap()
            .events
            .iter()
            .any(|event| event.name == name)
    };
    assert_eq!(host.counters(), 8);
    assert!(has("LLC_MISSES") && !has("UNHALTED_REFERENCE_CYCLES"));
}
