#!/bin/sh
# shellcheck disable=SC2154 # init has the variables.
# CPUs that are offline, or that come online during a run.

online=/sys/devices/system/cpu/cpu1/online
echo 0 >$online
step root offline "taskset 4 operf --separate-cpu $timer $spin >/dev/null; opreport --symbols cpu:2"
step root offline-ocount 'ocount -b --system-wide --separate-cpu --time-interval 100:1'

# spin is started and mapped on the new CPU. The recorder follows it there, for the reason in init.
# shellcheck disable=SC2016 # The step's shell expands these.
follow='for task in /proc/$(pidof operf)/task/*; do taskset -p 2 ${task##*/}; done >/dev/null'
on_new_cpu="echo 1 >$online; $follow; sleep 2; taskset 2 spin 300"
step root new-cpu-command "operf $timer sh -c '$on_new_cpu'; opreport --symbols"
echo 0 >$online
step root new-cpu-system "operf $timer --system-wide sh -c '$on_new_cpu'; opreport --symbols"
echo 0 >$online
step root new-cpu-pid "$(attached "operf $timer --pid" "$on_new_cpu"); opreport --symbols"
echo 1 >$online
