#!/bin/sh
# shellcheck disable=SC2154 # init has the variables.
# Debian's JVM, with no agent.

java="$(echo /usr/lib/jvm/java-17-*/bin/java) -cp /workloads -Xmx64m -XX:+UseSerialGC"
java="$java -XX:CompileCommand=quiet"
tiers='-Xbatch -XX:-TieredCompilation -XX:CompileCommand=inline,Tiers::fifth'
for method in half round main; do tiers="$tiers -XX:CompileCommand=exclude,Tiers::$method"; done

step root java-shares "operf --java $timer $java $tiers Tiers 1500"
step root java-mixed "operf -g $timer $java -Xbatch -XX:CompileCommand=exclude,Layers::middle Layers 1500"
step root java-interpreted "operf -g $timer $java -Xint Layers 700"
