#!/bin/sh
# shellcheck disable=SC2154 # init has the variables.
# Naming the code of a kernel that has moved, and of its modules.

step root kernel-start "grep ' _text$' /proc/kallsyms"
profile root vmlinux "--vmlinux /vmlinux -e TIMER:200000 $random"
load='insmod af_alg.ko; insmod algif_hash.ko; insmod wp512.ko'
profile root module "$timer sh -c 'cd /modules; $random; $load; kernel_hash wp512'"
step root saving "operf true; grep -c wp512_process_buffer /run/oprofile-kallsyms"
profile root saved-module "$timer kernel_hash wp512"
