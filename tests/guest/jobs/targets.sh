#!/bin/sh
# shellcheck disable=SC2154 # init has the variables.
# Processes that are already running.

step user pid "$(attached "operf $timer --pid" 'spin 300'); opreport --symbols"
step user pid-ocount "$(attached 'ocount -b --process-list' 'spin 300')"
# The child is older than the recording, and its parent only waits for it.
step user children "$(attached "operf $timer --children --pid" 'spin 300' child); opreport --symbols"

# shellcheck disable=SC2016 # The step's shell expands these.
step root descriptors '
    spin 600000 40 & target=$!
    trap "kill -KILL $target" EXIT
    until [ $(ls /proc/$target/task | wc -l) = 40 ]; do sleep 0.1; done
    kill -STOP $target
    (ulimit -n 40; operf -e TIMER:1000000:0:0:1 --duration 0.1 --pid $target)'
