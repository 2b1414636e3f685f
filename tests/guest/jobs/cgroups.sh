#!/bin/sh
# shellcheck disable=SC2154 # init has the variables.
# Cgroups of version 1, laid out as on RHEL 7 and 8.

groups=/sys/fs/cgroup
# RHEL 6 has its own place.
[ -d $groups ] || groups=/cgroup
mkdir -p $groups
mount -t tmpfs cgroups $groups
mkdir $groups/perf_event $groups/systemd
mount -t cgroup -o perf_event cgroup $groups/perf_event
mount -t cgroup -o none,name=systemd cgroup $groups/systemd
container="$groups/perf_event/docker/box $groups/systemd/docker/box"
service=$groups/systemd/system.slice/web.service
cp /bin/spin /tmp/outsider

# Usage: beside_member NAME DIRECTORIES TOOL [THEN]
# Runs a step in which TOOL's command starts spin in a process of those groups, and an outsider.
beside_member() {
    step root "$1" "
        mkfifo go ended
        sh -c 'read -r _ <go; spin 300; echo >ended' &
        for group in $2; do mkdir -p \$group; echo \$! >\$group/cgroup.procs; done
        trap 'kill \$! 2>/dev/null || true' EXIT
        $3 sh -c 'echo >go; /tmp/outsider 200 >/dev/null; read -r _ <ended'
        ${4-}"
}

beside_member container "$container" "operf $timer --cgroup /docker/box" 'opreport --symbols'
beside_member container-ocount "$container" 'ocount -b --cgroup /docker/box'
beside_member service $service "operf $timer --cgroup web" 'opreport --symbols'
beside_member service-ocount $service 'ocount -b --cgroup web'
beside_member labels $service "operf $timer --system-wide"
