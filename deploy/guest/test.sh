#!/usr/bin/env bash
# Tests bobbin in a Debian guest with real systemd and cgroup v2, and no network: see checks.sh.
# It needs root, git, qemu-system-x86, debootstrap and e2fsprogs.
#
#   deploy/guest/test.sh [BASE [PART]...]
#
#   BASE         a folder that keeps the guest's root file system between runs
#   PART         deb, rpm, tarball, keeper, e2e or node; all of them by default
#   RUN=REGEXP   only these tests of e2e and node
#   RELEASED=1   test the last release's package and binary, to see a check fail
#   PATIENCE=N   how many seconds the other parts wait for anything: 420 by default
#   SUITE=NAME   the Debian release of a new BASE: bookworm by default
#   ACCEL=kvm    much faster, where it works
set -euo pipefail
base=$(realpath -m "${1:-}" 2>/dev/null || true)
cd "$(dirname "$0")/../.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
base=${base:-$work/base}
parts=("${@:2}")
[ ${#parts[@]} -gt 0 ] || parts=(deb rpm tarball keeper node e2e)
wanted() { grep -qwE "$1" <<<"${parts[*]}"; }
if printf '%s\n' "${parts[@]}" | grep -vxE 'deb|rpm|tarball|keeper|e2e|node'; then
	echo "is not a part: choose from deb, rpm, tarball, keeper, e2e and node" >&2
	exit 2
fi
export CGO_ENABLED=0

if [ ! -e "$base/vmlinuz" ]; then
	debootstrap --arch=amd64 --variant=minbase \
		--include=systemd,systemd-sysv,udev,dbus,rpm,linux-image-cloud-amd64,needrestart,procps,curl,iproute2,zsh,fish,keyutils,default-jre-headless \
		"${SUITE:-bookworm}" "$base"
fi
root=$work/root
cp -a "$base" "$root"

release=$(sed -n 's/^const Release = "\(.*\)"/\1/p' test/cluster/released.go)
git archive --prefix=release/ "$release" | tar -xC "$work"
if wanted 'deb|rpm|tarball|keeper'; then
	kept=$base/var/cache/bobbin-$release
	[ -e "$kept/bobbin-0.9.0-linux-amd64.tar.gz" ] || VERSION=0.9.0 "$work/release/deploy/package.sh" "$kept" amd64 >/dev/null
	cp "$kept"/* "$root/root"
	[ -n "${RELEASED:-}" ] || VERSION=1.0.0 deploy/package.sh "$root/root" amd64 >/dev/null
fi

# The guest has no compiler. It gets the module for its test data, and the binaries that the tests would build.
build() { go -C "$1" build -buildvcs=false -ldflags='-s -w' -o "$root/opt/built/$2" "./$3"; }
of_release=$(grep -ohP '\bReleased\([\w.]+, "\K[^"]+' test/e2e/*.go | sort -u || true)
if wanted 'e2e|node'; then
	mkdir "$root/opt/bobbin"
	git ls-files -z --cached --others --exclude-standard | tar -c --null --ignore-failed-read -T - | tar -xC "$root/opt/bobbin"
fi
if wanted e2e; then
	go test -c -vet=off -ldflags='-s -w' -o "$root/opt/built/e2e.test" ./test/e2e
	for folder in $(go list -f '{{if eq .Name "main"}}{{.Dir}}{{end}}' ./cmd/bobbin ./examples/... ./test/jobs/...); do
		build . "${folder#"$PWD"/}" "${folder#"$PWD"/}"
	done
	for pkg in $of_release; do build "$work/release" "released/$pkg" "$pkg"; done
	[ -z "${RELEASED:-}" ] || build "$work/release" cmd/bobbin cmd/bobbin
fi
if wanted node; then
	go test -c -vet=off -ldflags='-s -w' -o "$root/opt/built/node.test" ./nodeagent
fi
chmod -R a+rX "$root/opt"

cp deploy/guest/*.sh "$root/root"
printf 'parts=(%s)\nrun=%q\nreleased=%q\npatience=%q\n' "${parts[*]}" "${RUN:-.}" "${RELEASED:-}" "${PATIENCE:-420}" >"$root/root/settings"
echo guest >"$root/etc/hostname"
echo '127.0.0.1 localhost guest' >"$root/etc/hosts"
cat >"$root/etc/systemd/system/checks.service" <<'UNIT'
[Unit]
After=multi-user.target
[Service]
ExecStart=/root/checks.sh
User=root
WorkingDirectory=/root
StandardOutput=append:/dev/ttyS0
[Install]
WantedBy=multi-user.target
UNIT
systemctl --quiet --root "$root" enable checks.service
systemctl --quiet --root "$root" mask serial-getty@ttyS0.service
mkfs.ext4 -q -d "$root" "$work/disk" 16G
rm -rf "$root"

# Under emulation Linux would distrust the TSC, and make each reading of the clock a slow trip to a device.
quick='tsc=reliable mitigations=off init_on_alloc=0 norandmaps'
timeout 3h qemu-system-x86_64 -accel "${ACCEL:-tcg}" -smp 2 -m 6144 -nic none -display none -monitor none -serial stdio \
	-drive "file=$work/disk,format=raw,if=virtio,cache=unsafe" -kernel "$base/vmlinuz" -initrd "$base/initrd.img" \
	-append "root=/dev/vda rw console=ttyS0 quiet loglevel=2 systemd.show_status=no $quick" </dev/null | tee "$work/console"
grep -q '^ALL CHECKS PASSED' "$work/console"
