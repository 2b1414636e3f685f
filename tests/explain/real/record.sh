#!/bin/bash
# Usage: record.sh CASE planted|healthy
# Records a real program into ./oprofile_data, with the cause of CASE or without it. It needs root.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
name=$1
variant=$2
seconds=3
started=()
groups=()

clean_up() {
    [ ${#started[@]} = 0 ] || kill "${started[@]}" 2>/dev/null || true
    [ ! -f data/postmaster.pid ] || as_postgres pg_ctl -D data -m immediate stop >/dev/null
    wait
    # A server's children can outlive it for a moment.
    for group in "${groups[@]}"; do until_true rmdir "$group"; done
}
trap clean_up EXIT

is_planted() { [ "$variant" = planted ]; }

start() {
    "$@" >>log 2>&1 &
    started+=($!)
}

until_true() {
    for _ in $(seq 600); do
        "$@" >/dev/null 2>&1 && return
        sleep 0.1
    done
    echo "gave up waiting for: $*" >&2
    return 1
}

# Makes the cgroup $group below our own, in the hierarchy that has the controller $1 (version 1) or $2.
make_group() {
    local top ours
    if top=$(findmnt -nfo TARGET -t cgroup -O "$1"); then
        ours=$(sed -nE "s/^[0-9]+:([^:]*,)?$1(,[^:]*)?://p" /proc/self/cgroup)
    else
        top=$(findmnt -nfo TARGET -t cgroup2)
        ours=$(sed -n 's/^0:://p' /proc/self/cgroup)
        grep -qw "$2" "$top$ours/cgroup.subtree_control"
    fi
    group=$top$ours/explain-$$
    mkdir "$group"
    groups+=("$group")
}

# Records the process $1 and its children. Any further words are a command to run once it samples.
attach() {
    operf --explain --pid "$1" --children --duration=$seconds 2>operf.log &
    local operf=$!
    until_true grep -q 'Profiler started' operf.log
    "${@:2}"
    wait $operf
}

as_postgres() { setpriv --reuid=postgres --regid=postgres --clear-groups "$@"; }

start_postgres() {
    PATH=$(find /usr/lib/postgresql -maxdepth 2 -name bin | sort -V | tail -n 1):$PATH
    export PGHOST=$PWD/data PGUSER=postgres
    chmod 755 .
    install -d -o postgres data
    as_postgres initdb -N -D data >>log
    as_postgres pg_ctl -D data -w -l data/log -o "-k $PGHOST -h '' -c synchronous_commit=$1" start >>log
    pgbench -iq 2>pgbench.log
    psql -qc checkpoint
    postmaster=$(head -n 1 data/postmaster.pid)
}

hold_row_lock() {
    ! is_planted || (
        sleep 0.5
        echo 'begin; update pgbench_branches set bbalance = 0;'
        sleep 1.5
        echo 'commit;'
    ) | psql -q
}

postgres_lock() {
    start_postgres off
    start pgbench -n -c 4 -R 200 -T 60
    attach "$postmaster" hold_row_lock
}

postgres_disk() {
    if is_planted; then
        start_postgres on
        make_group blkio io
        local device
        device=$(findmnt -no MAJ:MIN -T . | tr -d ' ')
        if [ -f "$group/io.max" ]; then
            echo "$device wiops=40" >"$group/io.max"
        else
            echo "$device 40" >"$group/blkio.throttle.write_iops_device"
        fi
        for pid in "$postmaster" $(pgrep -P "$postmaster"); do echo "$pid" >"$group/cgroup.procs"; done
    else
        start_postgres off
    fi
    start pgbench -n -c 4 -R 200 -T 60
    attach "$postmaster"
}

redis() { redis-cli -s redis.sock "$@" >/dev/null; }

start_redis() {
    start redis-server --port 0 --unixsocket redis.sock --save '' --enable-debug-command yes
    server=$!
    until_true redis ping
    redis debug populate 500000
    start redis-cli -s redis.sock -r -1 -i 0.0005 get key:1
}

list_keys() {
    sleep 1
    ! is_planted || redis keys '*'
}

redis_keys() {
    start_redis
    attach "$server" list_keys
}

stop_server() {
    is_planted || return 0
    sleep 1
    kill -STOP "$server"
    sleep 0.3
    kill -CONT "$server"
}

redis_stopped() {
    start_redis
    attach "$server" stop_server
}

free_port() { /usr/bin/python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])'; }

start_application() {
    port=$(free_port)
    start /usr/bin/python3 "$here/application.py" "$port"
    server=$!
    until_true curl -sf --noproxy '*' "http://127.0.0.1:$port/quick"
}

# Asks the port $1 for the path $2, about 20 times a second.
start_client() {
    start curl -s --noproxy '*' --rate 20/s "http://127.0.0.1:$1/$2?[1-100000]"
}

nginx_upstream() {
    start_application
    local front path=quick
    front=$(free_port)
    ! is_planted || path=slow
    cat >nginx.conf <<END
daemon off; user root; pid nginx.pid; events {}
http {
    access_log off;
    server { listen 127.0.0.1:$front; location / { proxy_pass http://127.0.0.1:$port; } }
}
END
    start nginx -p "$PWD" -c nginx.conf -e stderr
    local master=$!
    until_true curl -sf --noproxy '*' "http://127.0.0.1:$front/quick"
    start_client "$front" $path
    attach "$master"
}

python_quadratic() {
    start_application
    if is_planted; then start_client "$port" quadratic; else start_client "$port" linear; fi
    attach "$server"
}

sqlite_sync() {
    {
        echo 'create table t(n, text);'
        if is_planted; then
            seq -f 'insert into t values (%g, hex(randomblob(20)));' 1000
        else
            echo 'begin;'
            seq -f 'insert into t values (%g, hex(randomblob(20)));' 200000
            echo 'commit;'
        fi
    } >rows.sql
    operf --explain --duration=$seconds sqlite3 rows.db <rows.sql 2>operf.log
}

# The words are a command that runs xz.
compress() {
    head -c 30M /dev/urandom >input
    operf --explain --duration=2 "$@" xz -T1 <input >/dev/null 2>operf.log
}

xz_quota() {
    make_group cpu cpu
    local allowed=200000
    ! is_planted || allowed=20000
    if [ -f "$group/cpu.max" ]; then
        echo "$allowed 100000" >"$group/cpu.max"
    else
        echo $allowed >"$group/cpu.cfs_quota_us"
    fi
    compress sh -c "echo \$\$ >$group/cgroup.procs; exec \"\$@\"" sh
}

xz_busy_host() {
    if is_planted; then
        for _ in $(seq $((2 * $(nproc)))); do start sha256sum /dev/zero; done
    fi
    compress
}

java_heap() {
    javac -d . "$here/Sessions.java"
    local heap=1g
    ! is_planted || heap=72m
    start java -Xms$heap -Xmx$heap -XX:+AlwaysPreTouch Sessions
    until_true grep -q ready log
    attach $!
}

"$name"
