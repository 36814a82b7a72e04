#!/usr/bin/env bash
# Regenerates the Go code of every .proto file here, with the plugins that tools/proto/go.mod pins.
# It needs buf on the PATH; .ci/run names the version.
set -euo pipefail
cd "$(dirname "$0")"
for tool in protoc-gen-go protoc-gen-go-grpc; do
  PATH=$(dirname "$(go -C ../tools/proto tool -n "$tool")"):$PATH
done
buf lint
buf generate
