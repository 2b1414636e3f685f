#!/bin/sh
# shellcheck disable=SC2154 # init has the variables.
# Finding the CPU and its events, sampling and counting.

case $(uname -m) in
# QEMU notices that its instruction counter has overflowed only at the next system call.
aarch64) named=CPU_CYCLES:1000000 count='-e INST_RETIRED loop' ;;
ppc64*) named=PM_RUN_INST_CMPL:250000 count='-e INST_RETIRED loop' ;;
*) named=CYCLES:3000000 count='spin 300' ;;
esac

set_kernel perf_event_paranoid 3
step user forbidden-operf 'operf true'
step user forbidden-ocount 'ocount true'
set_kernel perf_event_paranoid 2

step root ophelp 'ophelp -r; ophelp -d; ophelp'
step root count "ocount -b $count"
step user count-user "ocount -b $count"
step root sleep 'ocount -b -e INST_RETIRED -- sleep 1'
profile root default "$spin"
profile user default-user "$spin"
profile root named "-e $named $spin"
profile root kernel "-e TIMER:200000 $random"
