#!/bin/sh
# shellcheck disable=SC2154 # init has the variables.
# Call stacks of programs without frame pointers, and of the kernel.

on_all_cpus profile root stacks '-g spin 500' --callgraph
on_all_cpus profile root handler '-g handler 500'
on_all_cpus step root kernel-stacks "operf -g -e TIMER:500000 $random"
step root chains "operf --unwind=fp $timer spin_with_frames 300"
