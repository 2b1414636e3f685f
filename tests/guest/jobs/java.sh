#!/bin/sh
# shellcheck disable=SC2154 # init has the variables.
# Debian's JVM, with no agent.

java="$(echo /usr/lib/jvm/java-17-*/bin/java) -cp /workloads -Xmx64m -XX:+UseSerialGC"
java="$java -XX:CompileCommand=quiet"
tiers='-Xbatch -XX:-TieredCompilation -XX:CompileCommand=inline,Tiers::fifth'
for method in half round main; do tiers="$tiers -XX:CompileCommand=exclude,Tiers::$method"; done

step root java-shares "operf --java $timer $java $tiers Tiers 1500 5000"
# At 1 kHz the emulated recorder falls seconds behind, and the JVM ends before it has been read.
slow='-e TIMER:5000000'
step root java-mixed "operf -g $slow $java -Xbatch -XX:CompileCommand=exclude,Layers::middle Layers 2000"
step root java-interpreted "operf -g $slow $java -Xint Layers 2000"
