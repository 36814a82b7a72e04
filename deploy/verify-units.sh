#!/usr/bin/env bash
# Fails if systemd-analyze has anything to say about the units: it exits 0 after most of its warnings.
set -euo pipefail
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
# It checks that commands exist, and bobbin need not be installed here.
for unit in "$(dirname "$0")"/systemd/*.service; do
	sed 's#/usr/bin/bobbin #/bin/true #' "$unit" >"$work/$(basename "$unit")"
done
complaints=$(systemd-analyze verify --recursive-errors=no "$work"/*.service 2>&1) || complaints="failed: $complaints"
if [ -n "$complaints" ]; then
	echo "$complaints" >&2
	exit 1
fi
echo "the units are clean"
