#!/bin/sh
# More events than counters: the emulated Neoverse N1 has seven that can count cycles.

events=$(seq 1000000 10000 1130000 | sed 's/^/CPU_CYCLES:/' | tr '\n' ,)
step root shared "operf -e $events spin 500"
# Many kernels lose a part of an event's enabled time when a task exits on one of several CPUs.
on_all_cpus step root exits "operf -e $events sh -c 'for _ in 1 2 3 4 5 6; do spin 20 & spin 20; wait; done'"
