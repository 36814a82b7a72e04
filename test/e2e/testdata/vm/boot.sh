#!/bin/sh
# The first process of a machine made of namespaces. It gives the machine files of its own, lays out what a package
# installs, and then reaps orphans until it is told to stop.
set -eu
name=$1 repo=$2 bobbin=$3 revenue=$4
mount --make-rprivate /
mount -t proc proc /proc
echo "$name" >/proc/sys/kernel/hostname
mount -t tmpfs -o mode=755 none /run
for dir in etc usr; do
	mkdir "/run/$dir" "/run/$dir.work"
	mount -t overlay -o "lowerdir=/$dir,upperdir=/run/$dir,workdir=/run/$dir.work" none "/$dir"
done
rm -rf /etc/bobbin
install -D -m 644 -t /etc/bobbin "$repo"/deploy/config/*.yaml
install -D -m 644 -t /usr/lib/systemd/system "$repo"/deploy/systemd/*.service
install -D -m 644 -t /usr/lib/bobbin/examples "$repo/examples/revenue/orders.csv"
install "$revenue" /usr/lib/bobbin/examples/revenue
install "$bobbin" /usr/bin/bobbin
install "$repo/test/e2e/testdata/vm/systemctl" /usr/bin/systemctl
mkdir -p /run/systemd/system
cd /
for dir in /var/lib /var/log /home /root /sys/fs/cgroup; do mount -t tmpfs -o mode=755 none $dir; done
mount -t tmpfs none /tmp
for account in bobbin bobbin-rm; do id $account >/dev/null 2>&1 || useradd --system $account; done

trap exit TERM
echo booted
sleep 3600 &
wait
