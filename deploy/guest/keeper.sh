# shellcheck shell=bash disable=SC2154,SC2016 # Containers expand their own variables.
# The checks of the keeper and the units that only systemd and cgroup v2 can make. checks.sh reads this file.

in_container() { as alice bobbin run --memory 64m -- sh -c "$1"; }

# Gives the keeper's unit further lines.
override_keeper() {
	mkdir -p /run/systemd/system/bobbin-keeper.service.d
	printf '%s\n' '[Service]' "$@" >/run/systemd/system/bobbin-keeper.service.d/check.conf
	systemctl daemon-reload
}
restore_keeper() {
	rm -rf /run/systemd/system/bobbin-keeper.service.d
	systemctl daemon-reload
}

own_limits() {
	got=$(in_container 'cd /sys/fs/cgroup$(sed -n s/^0:://p /proc/self/cgroup) && cat memory.max cpu.weight pids.max &&
		for file in memory.max cgroup.procs ../cgroup.procs new; do (echo 0 >$file) 2>/dev/null || echo refused; done' | xargs)
	[ "$got" = "67108864 100 8192 refused refused refused refused" ] || fail "a container's view of its limits: $got"
	ok "a container reads its limits, and can't change them"
}

own_keyring() {
	in_container 'keyctl add user secret text @s >/dev/null'
	useradd -m bob
	bobbin admin user add bob --out /home/bob/bob.yaml
	chown bob /home/bob/bob.yaml
	got=$(as bob bobbin run --profile bob.yaml --memory 64m -- sh -c 'keyctl print %user:secret || echo none')
	userdel --remove bob 2>/dev/null
	[ "$got" = none ] || fail "bob's container read alice's key: $got"
	ok "users' containers share no keyring"
}

needrestart_spares_the_keeper() {
	cp /bin/sh /usr/bin/outdated
	start_waiting outdated /usr/bin/outdated
	rm /usr/bin/outdated
	keeper=$(main_pid bobbin-keeper)
	said=$(needrestart -v -l -r a 2>&1)
	[ "$(main_pid bobbin-keeper)" = "$keeper" ] || fail "needrestart restarted the keeper"
	has 'bobbin-keeper.service is blacklisted' "$said"
	survived outdated
	ok "needrestart finds a container outdated, and leaves the keeper alone"
}

# This is how Linux before 5.3 answers.
without_clone3() {
	trap 'restore_keeper; systemctl restart bobbin-keeper' EXIT
	override_keeper SystemCallFilter=~clone3 SystemCallErrorNumber=ENOSYS
	systemctl restart bobbin-keeper
	has '/container_' "$(as alice timeout "$patience" bobbin run --memory 64m -- cat /proc/self/cgroup)"
	has 'its limit is 64 MiB' "$(in_container 'tail /dev/zero; sleep 600' 2>&1 || true)"
	ok "containers start in their cgroups on a kernel that can't clone into one"
}

# Borrows a process's listener, by pidfd_open and pidfd_getfd, and shuts it down. ss --kill fails on it.
stop_listening() {
	read -r pid fd < <(ss -Hltnp sport = ":$1" | sed -E 's/.*pid=([0-9]+),fd=([0-9]+).*/\1 \2/')
	perl -e 'open(S, "+<&=", syscall(438, syscall(434, 0 + shift, 0), 0 + shift, 0)) && shutdown(S, 0) or die $!' "$pid" "$fd"
	[ -z "$(ss -Hltn sport = ":$1")" ]
}

watchdog() {
	trap 'systemctl restart bobbin-shuffle' EXIT
	stop_listening 7337
	starved() { journalctl -u bobbin-shuffle | grep "Failed with result 'watchdog'"; }
	eventually starved
	eventually systemctl is-active bobbin-shuffle
	[ "$(systemctl show -P NRestarts bobbin-rm bobbin-agent | xargs)" = "0 0" ]
	ok "the watchdog restarts a shuffle service that takes no connections, and no other daemon"
}

# Like one on a dead disk, a process in cgroup v1's freezer outlives SIGKILL.
unkillable() {
	mkdir -p /run/freezer
	mount -t cgroup -o freezer none /run/freezer
	mkdir -p /run/freezer/stuck
	trap 'echo THAWED >/run/freezer/stuck/freezer.state; umount /run/freezer; restore_keeper' EXIT
	rm -f /home/alice/stuck.*
	app=$(as alice bobbin run --detach --tasks 5 --memory 64m -- sh -c '[ -e stuck.go ] || { echo $$ >>stuck.pids; exec sleep 6000; }')
	all_run() { [ "$(wc -l </home/alice/stuck.pids)" = 5 ]; }
	eventually all_run
	while read -r pid; do echo "$pid" >/run/freezer/stuck/cgroup.procs; done </home/alice/stuck.pids
	echo FROZEN >/run/freezer/stuck/freezer.state
	eventually grep FROZEN /run/freezer/stuck/freezer.state
	touch /home/alice/stuck.go
	keeper=$(main_pid bobbin-keeper)
	# The last release waits 90 s at each step of a stop, which would hide whether it can start again.
	sooner=${released:+TimeoutStopSec=15}
	if [ "$1" = killed ]; then
		override_keeper "$sooner"
		kill -KILL "$keeper"
	else
		override_keeper "$sooner" ExecStopPost= # as under systemd before 240, which can't run it
		systemctl restart --no-block bobbin-keeper
	fi
	replaced() { [ "$(main_pid bobbin-keeper)" != "$keeper" ] && systemctl is-active bobbin-keeper; }
	eventually replaced
	as alice bobbin app wait "$app"
	has 'its limit is 64 MiB' "$(in_container 'tail /dev/zero; sleep 600' 2>&1 || true)"
	xargs kill -0 </home/alice/stuck.pids
	echo THAWED >/run/freezer/stuck/freezer.state
	eventually is_empty
	ok "a $1 keeper starts again beside processes that can't be killed, and clears away after them"
}
