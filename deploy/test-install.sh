#!/usr/bin/env bash
# Runs the revenue job away from the checkout: from the tarball, and from a clone with `go install`.
set -euo pipefail
repo=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
# With no profile, submit uses a throwaway cluster.
unset BOBBIN_PROFILE
go env GOPATH GOCACHE GOENV | { read -r path; read -r cache; read -r env; printf 'export GOPATH=%q GOCACHE=%q GOENV=%q' "$path" "$cache" "$env"; } >go.env
. ./go.env
export HOME=$work XDG_CONFIG_HOME=$work/.config

# The answer, from awk: each paying customer's revenue must be on a row of the table.
check() {
	awk -F, 'NR > 1 && $3 == "paid" { sum[$2] += $4 } END { for (c in sum) print c, sum[c] }' "$repo/examples/revenue/orders.csv" | sort >want
	awk -F'|' 'NF == 4 && $3 + 0 != 0 { gsub(/ /, ""); print $2, $3 + 0 }' "$1.out" | sort >got
	[ -s want ] && diff want got
	echo "ok: $1"
}

"$repo/deploy/package.sh" "$work/dist" "$(go env GOARCH)" >/dev/null
tar -xzf dist/*.tar.gz --strip-components=1 --one-top-level=tarball
examples=tarball/usr/lib/bobbin/examples
PATH=/nonexistent tarball/usr/bin/bobbin submit --deploy-mode cluster $examples/revenue $examples/orders.csv >tarball.out
check tarball

git clone -q "file://$repo" clone
(cd clone && GOBIN=$work/bin go install ./cmd/bobbin)
bin/bobbin submit --deploy-mode cluster ./clone/examples/revenue clone/examples/revenue/orders.csv >clone.out
check clone
