#!/bin/sh
# More events than counters: the emulated Neoverse N1 has seven that can count cycles.

events=$(seq 1000000 10000 1130000 | sed 's/^/CPU_CYCLES:/' | tr '\n' ,)
step root shared "operf -e $events spin 500"
