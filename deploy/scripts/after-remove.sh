#!/bin/sh
# A purge, which only dpkg has, takes the settings that after-install.sh made.
set -e
[ "$1" != purge ] || rm -f /etc/bobbin/bobbin.yaml
