#!/bin/sh
# Prints the files' bytes as the inside of a C array.
set -eu
bytes=$(od -An -v -tu1 "$@")
printf '%s\n' "$bytes" | sed 's/[0-9][0-9]*/&,/g'
