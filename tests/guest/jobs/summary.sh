#!/bin/sh
# The usual events on POWER9, whose two branch events cannot be in one group.

step root summary 'ocount --summary -b loop'
step user summary-user 'ocount --summary -b loop'
step root summary-system 'ocount --summary -b --system-wide loop'
