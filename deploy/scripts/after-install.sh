#!/bin/sh
# Runs after an install or an upgrade. It starts nothing new: `bobbin admin init` and `bobbin join` do that.
set -e
[ -e /etc/bobbin/bobbin.yaml ] || install -D -m 644 /usr/share/bobbin/bobbin.yaml /etc/bobbin/bobbin.yaml
systemd-sysusers bobbin.conf
systemd-tmpfiles --create bobbin.conf
if [ -d /run/systemd/system ]; then
	systemctl daemon-reload
	# A restart of the keeper would kill its containers.
	systemctl try-reload-or-restart bobbin-keeper.service
	systemctl try-restart --no-block bobbin-rm.service bobbin-shuffle.service bobbin-agent.service
fi
