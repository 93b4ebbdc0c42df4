#!/bin/bash
# TLS: what does a client send, before OpenSSL encrypts it?
set -euo pipefail
# shellcheck source=examples/setup.sh
source "$(dirname "$0")/setup.sh"

need /usr/bin/openssl openssl
cp /usr/bin/openssl "/usr/lib/$(uname -m)-linux-gnu/libssl.so.3" .
openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=example -keyout key -out cert 2>/dev/null
(umask 0 && exec openssl s_server -unix socket -www -naccept 1 -key key -cert cert >/dev/null) &
trap 'kill $! 2>/dev/null || true; rm -rf "$work"' EXIT
until [[ -S socket ]]; do sleep 0.05; done

# shellcheck disable=SC2016
trace -F 'libssl*:SSL_write(ssl:ptr, data:str[size], size:int) -> int' -- \
  sh -c 'LD_LIBRARY_PATH=$PWD exec ./openssl s_client -unix socket -quiet >/dev/null 2>&1' \
  <<<$'GET /secret HTTP/1.0\r\n\r'
