# shellcheck shell=bash disable=SC2154
# Runs Go tests on cgroup v2, from the binaries that test.sh has built. checks.sh reads this file.

# go_tests ACCOUNT BINARY FOLDER REGEXP [PROPERTY]... runs them in a delegated cgroup, and leaves their output in tests.log.
# They sit in the leaf that a keeper would take, so that each keeper that they start can make its cgroups beside it.
go_tests() {
	# shellcheck disable=SC2016 # The unit's shell expands it.
	systemd-run --quiet --wait --pipe --collect --uid "$1" --working-directory "/opt/bobbin/$3" -p Delegate=yes -p TasksMax=infinity \
		-p LimitNOFILE=65536 -E BOBBIN_TEST_BUILT=/opt/built -E BOBBIN_TEST_PATIENCE=6m "${@:5}" \
		sh -ec 'leaf=/sys/fs/cgroup$(sed -n s/^0:://p /proc/self/cgroup)/keeper; mkdir "$leaf"; echo 0 >"$leaf/cgroup.procs"; exec "$@"' \
		sh "/opt/built/$2.test" -test.v -test.parallel 2 -test.timeout 2h -test.run "$4" 2>&1 | tee tests.log | grep --line-buffered -v '^=== '
}

# Runs tests as an ordinary account, and then as root those that it had to skip.
as_ordinary_then_root() {
	id tester >/dev/null 2>&1 || useradd -m tester
	local status=0
	go_tests tester "$1" "$2" "$run" || status=1
	skipped=$(grep -oP -e '--- SKIP: \K\w+' tests.log | sort -u | paste -sd '|' || true)
	if [ -n "$skipped" ]; then
		echo "again, as root: $skipped"
		go_tests root "$1" "$2" "^($skipped)\$" || status=1
	fi
	return $status
}

e2e_suite() {
	modprobe overlay # The test of the operations page skips unless it is loaded.
	as_ordinary_then_root e2e test/e2e || exit
	ok "the end-to-end tests"
}

node_suite() {
	as_ordinary_then_root node nodeagent || exit
	echo "again, without clone3"
	go_tests root node nodeagent "$run" -p SystemCallFilter=~clone3 -p SystemCallErrorNumber=ENOSYS || exit
	ok "the agent's and the keeper's tests"
}
