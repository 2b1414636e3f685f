#!/bin/sh
# Traced system calls, whose numbers differ on each architecture.

step root trace-flood "operf --trace='sys:*' calls flood 100"
step root trace-naps 'operf --trace=sys:nanosleep calls naps 20'
# POWER's C library seeks with _llseek.
step root trace-files "operf --trace='sys:fsync,sys:*lseek' calls reuse 30"
step user trace-user '! operf --trace=sys:read true'
step root trace-system "operf --system-wide --trace=sys:getppid calls flood 100"
