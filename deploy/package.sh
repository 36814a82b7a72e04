#!/usr/bin/env bash
# Builds a .deb, an .rpm and a tarball for each architecture. It needs only Go and tar.
#
#   deploy/package.sh [OUT [ARCH]...]     OUT is dist/; ARCH is amd64 and arm64; VERSION=1.2.3 sets the version
set -euo pipefail
umask 022
repo=$(cd "$(dirname "$0")/.." && pwd)
mkdir -p "${1:-$repo/dist}"
out=$(cd "${1:-$repo/dist}" && pwd)
arches=("${@:2}")
[ ${#arches[@]} -gt 0 ] || arches=(amd64 arm64)
cd "$repo"
export CGO_ENABLED=0
export VERSION=${VERSION:-$(sed -n 's/^var Version = "\(.*\)"/\1/p' internal/version/version.go)}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

go -C tools/package build -o "$work/nfpm" github.com/goreleaser/nfpm/v2/cmd/nfpm
go build -trimpath -o "$work/bobbin" ./cmd/bobbin
cp deploy/scripts/{before,after}-remove.sh "$work"

for arch in "${arches[@]}"; do
	name=bobbin-$VERSION-linux-$arch
	tree=$work/$name
	examples=$tree/usr/lib/bobbin/examples
	mkdir -p "$tree"/{etc/{bobbin,needrestart/conf.d},usr/lib/{systemd/system,sysusers.d,tmpfiles.d}} \
		"$tree"/usr/share/{bobbin,doc/bobbin,bash-completion/completions,zsh/site-functions,fish/vendor_completions.d}
	build() {
		GOOS=linux GOARCH=$arch go build -trimpath -ldflags "-s -X $(go list -m)/internal/version.Version=$VERSION" -o "$1" "$2"
	}
	build "$tree/usr/bin/bobbin" ./cmd/bobbin
	build "$examples/revenue" ./examples/revenue
	cp examples/revenue/orders.csv "$examples"
	cp deploy/config/*.yaml "$tree/etc/bobbin"
	cp deploy/config/*.yaml "$tree/usr/share/bobbin"
	cp deploy/needrestart.conf "$tree/etc/needrestart/conf.d/bobbin.conf"
	cp deploy/systemd/*.service "$tree/usr/lib/systemd/system"
	cp deploy/systemd/sysusers.conf "$tree/usr/lib/sysusers.d/bobbin.conf"
	cp deploy/systemd/tmpfiles.conf "$tree/usr/lib/tmpfiles.d/bobbin.conf"
	cp -R README.md CHANGELOG.md docs "$tree/usr/share/doc/bobbin"
	cp deploy/scripts/{install,after-install}.sh "$tree"
	"$work/bobbin" completion bash >"$tree/usr/share/bash-completion/completions/bobbin"
	"$work/bobbin" completion zsh >"$tree/usr/share/zsh/site-functions/_bobbin"
	"$work/bobbin" completion fish >"$tree/usr/share/fish/vendor_completions.d/bobbin.fish"
	chmod -R u=rwX,go=rX "$tree"

	for format in deb rpm; do
		(cd "$tree" && GOARCH=$arch "$work/nfpm" package --config "$repo/deploy/nfpm.yaml" --packager $format --target "$out")
	done
	tar -C "$work" --owner=0 --group=0 -czf "$out/$name.tar.gz" "$name"
	echo "created tarball: $out/$name.tar.gz"
done
