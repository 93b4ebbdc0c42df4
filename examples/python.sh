#!/bin/bash
# Python: how long does each import take, and what does the collector find?
set -euo pipefail
# shellcheck source=examples/setup.sh
source "$(dirname "$0")/setup.sh"

need /usr/bin/python3 python3
cp /usr/bin/python3 .

trace -m 'python:import__*' -m 'python:gc__*' --spans -- ./python3 -I -S -c '
import colorsys, gc
gc.collect()'
