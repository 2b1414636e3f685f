#!/bin/sh
# shellcheck disable=SC2154 # init has the variables.
# Debian's Python.

python='/usr/bin/python3.11 -S /workloads/program.py'
step root python-shares "operf $timer $python 1000 shares"
step root python-chains "operf -g $timer $python 700 chains"
step user python-chains-user "operf -g $timer $python 700 chains"
step root python-nap "operf --wall-clock $python 1000 nap"
