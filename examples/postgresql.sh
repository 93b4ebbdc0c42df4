#!/bin/bash
# PostgreSQL: the text and duration of each statement, prepared or not, with its literals masked.
set -euo pipefail
# shellcheck source=examples/setup.sh
source "$(dirname "$0")/setup.sh"

installed=(/usr/lib/postgresql/*/bin)
bin=${installed[-1]}
need "$bin/postgres" postgresql
cp "$bin/postgres" .
# Not traced, since it runs the installed server.
as_root runuser -u "$user" -- "$bin/initdb" --no-sync --no-locale --auth trust data >/dev/null

printf '%s\n' '\set ms 50' 'select pg_sleep(:ms / 1000.0)' >script

trace -m postgresql:statement --mask-literals -- sh -ec "
  $bin/pg_ctl start -s -D data -l log -p $work/postgres -o '-k $work -c listen_addresses='
  trap '$bin/pg_ctl stop -s -D data' EXIT
  $bin/psql -X -h $work -o /dev/null postgres -c 'select count(*) from pg_class' \
    -c \"create role shop password 'secret'\"
  $bin/pgbench -h $work -n -M prepared -t 2 -f script postgres >/dev/null"
