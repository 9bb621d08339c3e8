#!/bin/sh
# Fails if a container's image is tagged latest.
set -eu
tee /tmp/input
if grep -q 'image: .*:latest$' /tmp/input; then
  printf 'results:\n- severity: error\n  message: an image is tagged latest\n'
  echo "an image is tagged latest" >&2
  exit 1
fi
