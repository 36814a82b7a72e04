# shellcheck shell=bash disable=SC2154
# The checks of installing, upgrading and removing each kind of package. checks.sh reads this file.
examples=/usr/lib/bobbin/examples

# Installs a kind of package at a version, whatever is there already.
put() {
	case $1 in
	deb) dpkg -i "bobbin_$2_amd64.deb" >/dev/null ;;
	# Its database knows nothing of Debian's systemd.
	rpm) rpm --upgrade --oldpackage --replacepkgs --nodeps --force-debian "bobbin-$2-1.x86_64.rpm" ;;
	tarball) tar -xzf "bobbin-$2-linux-amd64.tar.gz" && "bobbin-$2-linux-amd64/install.sh" ;;
	esac
}

install() {
	useradd -m alice
	put "$@"
	[ -z "$(systemd-analyze verify "${units[@]/%/.service}" 2>&1)" ]
	sed -i 's/^agent:$/&\n  cores: 8\n  leaving: {shutdownDrain: 10s}/' /etc/bobbin/bobbin.yaml
	for _ in first again; do
		bobbin admin init --user alice --address 127.0.0.1 >/dev/null
		bobbin join "$(bobbin admin join-token)" >/dev/null
	done
	eventually node_is RUNNING
	systemctl --quiet is-active "${units[@]}"
	has 'cgroup v2' "$(bobbin admin node show guest)"
	ok "installed $2 from the $1, initialised and joined, twice over, with cgroup v2"
}

# Checks that a removal stops everything, then clears away the state and accounts that it keeps.
remove() {
	case $1 in
	deb)
		dpkg --purge bobbin >/dev/null 2>&1
		[ ! -e /etc/bobbin/bobbin.yaml ]
		;;
	rpm) rpm --erase --force-debian bobbin ;;
	tarball)
		systemctl --quiet disable --now "${units[@]}"
		find bobbin-*-linux-amd64/{usr,etc} -type f | cut -d/ -f2- | sed 's,^,/,' | xargs rm -f
		;;
	esac
	[ ! -e /usr/bin/bobbin ]
	[ -z "$(pidof bobbin || true)$(find /sys/fs/cgroup -name 'bobbin*')" ]
	rm -rf /etc/bobbin /etc/needrestart/conf.d/bobbin.conf /var/lib/bobbin-* /root/.config/bobbin
	userdel bobbin
	userdel bobbin-rm
	userdel --remove alice 2>/dev/null
	systemctl daemon-reload
	ok "removing the $1 leaves no cgroup or process"
}

revenue() {
	want=$(awk -F, 'NR > 1 && $3 == "paid" { sum[$2] += $4 } END { for (c in sum) print c, sum[c] }' $examples/orders.csv | sort)
	got=$(as alice bobbin submit --deploy-mode "$1" $examples/revenue $examples/orders.csv |
		awk -F'|' 'NF == 4 && $3 + 0 != 0 { gsub(/ /, ""); print $2, $3 + 0 }' | sort)
	[ -n "$want" ] && [ "$got" = "$want" ] || fail "revenue is: $got"
	ok "the revenue job in $1 mode, as alice"
}

isolation() {
	has '^alice$' "$(as alice bobbin run --memory 64m -- id -un)"
	has 'Permission denied' "$(as alice bobbin run --memory 64m -- cat /var/lib/bobbin-node/credentials.json 2>&1 || true)"
	bobbin admin user add root --out root.yaml
	has 'may not run as root' "$(bobbin run --profile root.yaml --memory 64m -- true 2>&1 || true)"
	mkdir -p /home/alice/env && echo unpacked >/home/alice/env/file && tar -C /home/alice/env -czf /home/alice/env.tgz file
	has '^unpacked$' "$(as alice bobbin run --memory 64m --scratch --archives env.tgz#env -- cat env/file)"
	ok "containers run, and archives unpack, as their owner"
	has 'its limit is 64 MiB; raise --memory' "$(as alice bobbin run --memory 64m -- sh -c 'tail /dev/zero; sleep 600' 2>&1 || true)"
	ok "a memory kill ends the whole container and names the limit"
}

killed_keeper() {
	start_waiting killed
	kill -KILL "$(main_pid bobbin-keeper)"
	eventually test ! -e "/proc/$task"
	touch /home/alice/killed.go
	as alice bobbin app wait "$app"
	has 'cgroup v2' "$(bobbin admin node show guest)"
	ok "a killed keeper leaves no process, and its task runs again"
}

runs_installed_binary() { [ "$(readlink "/proc/$(main_pid "$1")/exe")" = /usr/bin/bobbin ] && systemctl is-active "$1"; }

# Changes to a version, and checks that every daemon does, the keeper in place.
change_to() {
	keeper=$(main_pid bobbin-keeper)
	echo "# kept" >>/etc/bobbin/bobbin.yaml
	put "$@"
	has "^# kept" "$(cat /etc/bobbin/bobbin.yaml)"
	for unit in "${units[@]}"; do eventually runs_installed_binary "$unit"; done
	has "$2" "$(bobbin --version)"
	[ "$(main_pid bobbin-keeper)" = "$keeper" ]
}

upgrade_and_back() {
	start_waiting first
	change_to "$1" "$new"
	own_limits
	first=("$app" "$task")
	start_waiting second
	change_to "$1" "$old"
	survived second
	app=${first[0]} task=${first[1]}
	survived first
	ok "containers outlive an upgrade from the last release's $1, and going back"
}

reinstall() {
	start_waiting again
	change_to "$1" "$new"
	survived again
	ok "a container outlives installing the $1 again"
}

reboot_draining() {
	start_waiting reboot
	echo "$app" >rebooted
	touch rebooting
}

after_reboot() {
	eventually node_is RUNNING
	has 'its machine is shutting down' "$(journalctl -b -1 -u bobbin-agent)"
	touch /home/alice/reboot.go
	as alice bobbin app wait "$(cat rebooted)"
	ok "the node drained for a reboot, came back by itself, and finished its application"
}

is_empty() { [ -z "$(find /var/lib/bobbin-work/{apps,logs} -mindepth 1)$(find /sys/fs/cgroup -name 'container_*')" ]; }

nothing_left() {
	eventually is_empty
	ok "no file or cgroup of a job is left"
}
