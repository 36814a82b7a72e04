#!/bin/sh
# Also runs during an upgrade. For a real removal dpkg says "remove", and rpm counts 0 copies left.
# State under /var/lib, and the accounts that own it, are kept.
set -e
case "$1" in remove | 0) ;; *) exit 0 ;; esac
units="bobbin-agent.service bobbin-shuffle.service bobbin-keeper.service bobbin-rm.service"
if [ -d /run/systemd/system ]; then
	systemctl disable --now $units
fi
