#!/bin/bash
# The JVM: how long does it take to start, and which threads does it start?
set -euo pipefail
# shellcheck source=examples/setup.sh
source "$(dirname "$0")/setup.sh"

home=$(realpath -m /usr/lib/jvm/default-java)
need "$home/bin/java" default-jre-headless
cp -rs "$home" jvm
for file in bin/java lib/server/libjvm.so; do cp --remove-destination "$home/$file" jvm/$file; done

trace -m 'hotspot:vm__init__*' -m hotspot:thread__start --spans -- jvm/bin/java -version
