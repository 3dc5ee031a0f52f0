#!/bin/sh
# numba uses a cache only where it may write, and on a read-only file system that is /tmp.
set -eu
export NUMBA_CACHE_DIR=/tmp/kernels
mkdir -p "$NUMBA_CACHE_DIR"
cp -R /opt/streamocc/kernels/. "$NUMBA_CACHE_DIR"
exec streamocc "$@"
