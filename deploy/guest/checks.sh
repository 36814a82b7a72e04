#!/bin/bash
# Runs as root inside the guest that test.sh boots. It works through a file of steps, so it carries on after a reboot.
# A step is a function of packages.sh, keeper.sh or suites.sh, with its arguments, and runs in a process of its own.
# shellcheck disable=SC1091,SC2034,SC2154 # These files share their variables.
set -Eeuo pipefail
. ./settings
. ./packages.sh
. ./keeper.sh
. ./suites.sh
units=(bobbin-rm bobbin-agent bobbin-keeper bobbin-shuffle)
old=0.9.0 new=1.0.0
[ -z "$released" ] || new=$old

fail() {
	echo "FAILED: $*" >&2
	journalctl --no-pager -n 30 -u 'bobbin-*' >&2
	exit 1
}
ok() { echo "ok: $*"; }
as() { runuser -u "$1" -- env -C "/home/$1" "${@:2}"; }
has() { grep -q -e "$1" <<<"$2" || fail "no '$1' in: $2"; }
main_pid() { systemctl show -P MainPID "$1"; }
eventually() {
	local deadline=$((SECONDS + patience))
	until "$@" >/dev/null 2>&1; do
		[ $SECONDS -lt $deadline ] || fail "gave up waiting for: $*"
		sleep 1
	done
}
node_is() { bobbin admin node list --output json | grep -q "\"$1\""; }

# Starts a task that prints, waits for the file NAME.go, and prints again. It sets app and task.
start_waiting() {
	rm -f "/home/alice/$1".{pid,go}
	app=$(as alice bobbin run --detach --memory 64m -- "${2:-sh}" -c "echo before; echo \$\$ >$1.pid; until [ -e $1.go ]; do sleep 1; done; echo after")
	eventually test -s "/home/alice/$1.pid"
	task=$(cat "/home/alice/$1.pid")
}

# Checks that the task of start_waiting is the same process still, and ends with all its output.
survived() {
	kill -0 "$task"
	touch "/home/alice/$1.go"
	as alice bobbin app wait "$app"
	[ "$(as alice bobbin app logs "$app" | grep -o -e before -e after | xargs)" = "before after" ]
}

steps_of() {
	case $1 in
	deb | rpm | tarball)
		printf '%s\n' "install $1 $old" "upgrade_and_back $1" "remove $1" "install $1 $new" "revenue cluster" needrestart_spares_the_keeper
		[ "$1" != deb ] || printf '%s\n' "revenue client" isolation killed_keeper reboot_draining after_reboot "revenue cluster" nothing_left
		printf '%s\n' "reinstall $1" "remove $1"
		;;
	keeper)
		printf '%s\n' "install deb $new" own_limits own_keyring needrestart_spares_the_keeper without_clone3 watchdog "unkillable killed" "unkillable stopped" "remove deb"
		;;
	*) echo "$1_suite" ;;
	esac
}

if [ $# -gt 0 ]; then
	trap 'fail "${BASH_SOURCE[0]}:$LINENO: $BASH_COMMAND"' ERR
	"$@"
	exit
fi

trap '[ -e rebooting ] || systemctl poweroff' EXIT
rm -f rebooting
[ -e steps ] || for part in "${parts[@]}"; do steps_of "$part"; done >steps
echo "Linux $(uname -r), $(systemctl --version | head -n 1)"
while read -ra step <steps; do
	sed -i 1d steps
	began=$SECONDS
	# The console is a terminal, on which bobbin would draw progress bars.
	"$0" "${step[@]}" 2>&1 </dev/null | cat || echo "${step[*]}" >>failed
	echo "-- ${step[*]}: $((SECONDS - began)) s"
	[ ! -e rebooting ] || exec systemctl reboot
done
if [ -e failed ]; then sed 's/^/FAILED: /' failed; else echo "ALL CHECKS PASSED"; fi
