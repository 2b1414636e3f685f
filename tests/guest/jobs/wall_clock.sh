#!/bin/sh
# Wall-clock profiles.

step root wall-clock 'operf --wall-clock waits'
step user wall-clock-user 'operf --wall-clock waits'
