#!/bin/sh
# shellcheck disable=SC2154 # init has the variables.
# The kernel's settings that hide its code or limit the rate of samples.

# The limit can be set only while the kernel is allowed to adjust it.
set_sample_rate() {
    set_kernel perf_cpu_time_max_percent 99
    set_kernel perf_event_max_sample_rate "$1"
    set_kernel perf_cpu_time_max_percent 0
}

set_sample_rate 500
profile root throttled '-e TIMER:200000 spin 300'
set_sample_rate 100000

profile root idle "--system-wide sh -c 'spin 100; sleep 2; taskset 2 spin 100'"

set_kernel kptr_restrict 2
profile root hidden "-e TIMER:200000 $random"
set_kernel kptr_restrict 0
