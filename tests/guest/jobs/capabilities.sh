#!/bin/sh
# shellcheck disable=SC2154 # init has the variables.
# Tools that an ordinary user runs after setcap.

mkdir /capable
mount -t tmpfs -o mode=755 capable /capable
cp /bin/operf /bin/ocount /capable
grant /capable/operf /capable/ocount

step user capable-operf "/capable/operf --system-wide $timer spin 300; opreport --symbols"
step user capable-ocount '/capable/ocount -b -e TIMER,CONTEXT_SWITCHES spin 300'
step user capable-vdso "/capable/operf $timer clock_reads; opreport --symbols"
umount /capable
