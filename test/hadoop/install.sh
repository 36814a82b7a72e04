#!/usr/bin/env bash
# Installs the frameworks that it is given, of hadoop, tez, hive, flink and dask, in $BOBBIN_TEST_FRAMEWORKS.
set -euo pipefail
here=$(dirname "$0")
for name in "$@"; do
  folder=$(realpath -m "${BOBBIN_TEST_FRAMEWORKS:?}/$name")
  case $name in
  hadoop | tez | hive)
    mvn -B -q -f "$here/pom.xml" -P "$name" dependency:copy-dependencies -DoutputDirectory="$folder"
    ;;
  flink)
    [ -d "$folder/pyflink/lib" ] ||
      python3 -m pip install -q --disable-pip-version-check --no-deps --target "$folder" apache-flink==2.3.0 apache-flink-libraries==2.3.0
    ;;
  dask)
    [ -x "$folder/bin/pip" ] || python3 -m venv "$folder"
    "$folder/bin/pip" install -q --disable-pip-version-check -r "$here/../frameworks/testdata/dask.txt"
    ;;
  *)
    echo "there is no framework called $name" >&2
    exit 2
    ;;
  esac
done
