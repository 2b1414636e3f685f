#!/bin/sh
# shellcheck disable=SC2154 # init has the variables.
# The commands of OProfile's old runbooks, with the tools under an unusual prefix.
# It needs the files that docs/internals/platform-tests.md lists.

prefix='/srv/perf tools+1'
tools='oparchive opcontrol oprofiled operf ocount ophelp opreport'
mkdir -p "$prefix/bin" "$prefix/lib64/oprofile" /root /var/lib /home/user
for tool in $tools; do mv "/bin/$tool" "$prefix/bin"; done
mv /lib64/libopagent.so* /lib64/libjvmti_oprofile.so* "$prefix/lib64/oprofile"
# As on many shared hosts, users cannot list the directory of all homes.
chmod 711 /home
cp /bin/spin /bin/spin_with_frames /home/user
chown -R user /home/user
export PATH="$prefix/bin:/bin"

release=$(uname -r)
insmod "/lib/modules/$release/brd.ko"
disk='for _ in 1 2 3 4; do dd if=/dev/ram0 of=/dev/null bs=64k count=256; done'
java="LD_LIBRARY_PATH='$prefix/lib64/oprofile' /jdk/bin/java -cp /jdk/workloads"
java="$java -agentlib:jvmti_oprofile -Xmx64m -XX:+UseSerialGC -Xbatch -XX:-Inline Tiers 1000 30000"

step root runbook-opcontrol "
    opcontrol --setup --vmlinux=/usr/lib/debug/lib/modules/$release/vmlinux
    opcontrol --start; spin 500 >spun; $disk; opcontrol --stop; opcontrol --dump
    opreport --symbols >report; cat spun report"
step user runbook-dump 'opcontrol --dump'
step root runbook-archive "
    oparchive -p /lib/modules/$release -o /tmp/out >&2
    opcontrol --shutdown >&2; opcontrol --reset >&2
    find /tmp/out -type f >&2
    opreport --symbols archive:/tmp/out"
step root runbook-java "
    opcontrol --start --event=TIMER:1000000 >&2; $java >&2; opcontrol --shutdown >&2
    opreport --symbols"
profile root runbook-gzip "--vmlinux /boot/vmlinux-$release.gz -e TIMER:200000 $random"

# Linux 3.0 copies no stacks, and RHEL 6's timer loses the frame pointer.
case $release in 3.0.*) program=spin_with_frames ;; *) program=spin ;; esac
for who in root user; do
    step $who runbook-ls-$who 'operf ls -l ~; opreport'
    step $who runbook-stacks-$who "operf -g /home/user/$program 300"
    step $who runbook-count-$who 'ocount -b /home/user/spin 300'
done
step user runbook-home "cd /home/user; operf $timer ./spin 300; opreport --symbols"
step user runbook-java-user "operf $timer env $java >&2; opreport --symbols"

rmmod brd
for tool in $tools; do mv "$prefix/bin/$tool" /bin; done
export PATH=/bin
