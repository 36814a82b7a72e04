#!/bin/sh
# Installs or upgrades bobbin from its unpacked tarball, as the .deb would. Run it as root.
set -eu
cd "$(dirname "$0")"
find usr etc -type f | while read -r file; do
	case $file in etc/*) [ -e "/$file" ] && continue ;; esac
	# A rename, so that running daemons keep the old file and none sees half of the new.
	install -D -m "$(stat -c %a "$file")" "$file" "/$file.new"
	mv "/$file.new" "/$file"
done
./after-install.sh
