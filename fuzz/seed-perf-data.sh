#!/bin/bash
# Records a small perf.data of each form into the directory $1, for the target perf_data.
set -euo pipefail
mkdir -p "$1"
corpus=$(realpath "$1") workloads=$(realpath "$(dirname "$0")/../tests/workloads")
HOME=$(mktemp -d)
trap 'rm -r "$HOME"' EXIT
cd "$HOME"
# The program is static and is removed, so that the target spends no time on reading binaries.
cc -O1 -static -pthread "$workloads/spin.c" -o spin

seed() {
    local name=$1
    shift
    rm -rf out
    if [[ $name == *pipe* ]]; then
        perf record -q -F 500 -o - "$@" ./spin 10 2 >out
    else
        perf record -q -N -F 500 -o out "$@" ./spin 10 2
    fi
    if [ -d out ]; then
        cat out/data
        for part in out/data.{0..3}; do
            [ ! -e "$part" ] || { printf NEXTPART && cat "$part"; }
        done
    else
        cat out
    fi >"$corpus/$name"
} >/dev/null 2>&1

seed plain -e cpu-clock:u
seed chains -e cpu-clock:u -g --user-callchains -k monotonic
seed stacks -e cpu-clock:u --call-graph dwarf,256
seed events -e cpu-clock:u,page-faults:u -d --sample-cpu
seed cgroups -e cpu-clock:u --all-cgroups --sample-cpu -d --intr-regs --call-graph dwarf,64
seed untimed -e cpu-clock:u --no-timestamp
seed identifiers -e cpu-clock:u,page-faults/call-graph=fp/u
seed build-ids -e cpu-clock:u --buildid-mmap
seed compressed -e cpu-clock:u -z
seed threads -e cpu-clock:u --threads
seed compressed-threads -e cpu-clock:u --threads -z
seed pipe -e cpu-clock:u,page-faults:u
seed compressed-pipe -e cpu-clock:u -z
