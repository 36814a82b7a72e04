# shellcheck shell=bash disable=SC2154
# Spark's scripts source this with their own arguments, so it can translate the flags that need it.
export SPARK_LAUNCHER_OPTS="${SPARK_LAUNCHER_OPTS:--XX:TieredStopAtLevel=1 -XX:+UseSerialGC}"
bobbin_watched=
if [[ ${1-} == org.apache.spark.deploy.SparkSubmit || ${0##*/} == pyspark ]]; then
  bobbin_first=() bobbin_flags=() bobbin_own_jars=() bobbin_mode='' bobbin_scales='' bobbin_file='' bobbin_on_yarn=true
  if [[ ${1-} == org.apache.spark.deploy.SparkSubmit ]]; then
    bobbin_first=("$1") bobbin_watched=true
    shift
    # A job that this one starts may outlive it, and so must read this for itself.
    unset SPARK_ENV_LOADED
  fi
  while [[ ${1-} == -* ]]; do
    case $1 in
      --*=* | -v | --verbose | --supervise | --load-spark-defaults | -h | --help | --version) bobbin_flag=("$1") ;;
      *) bobbin_flag=("${@:1:2}") ;;
    esac
    shift ${#bobbin_flag[@]}
    bobbin_text=${bobbin_flag[0]}${bobbin_flag[1]+=${bobbin_flag[1]}}
    bobbin_text=${bobbin_text/#-c=/--conf=}
    case $bobbin_text in
      # Hadoop's proxy users hold no tokens. The service account proves itself, and names the user in its submission.
      --proxy-user=*)
        export HADOOP_USER_NAME=${bobbin_text#*=}
        # Kerberos ignores that, and the user's job would get the service account's own tokens for HDFS.
        if [[ ${bobbin_kerberos-} ]]; then
          export HADOOP_PROXY_USER=$HADOOP_USER_NAME
        fi
        bobbin_flag=(--conf "spark.yarn.appMasterEnv.BOBBIN_PROXY_USER=${bobbin_text#*=}")
        ;;
      # The shuffle service serves no job without it.
      --conf=spark.authenticate=*) bobbin_flag=() ;;
      --conf=spark.shuffle.service.enabled=false) bobbin_first+=("${bobbin_without_service[@]}") ;;
      # A job that fixes its number of executors keeps it, unless it asks for dynamic allocation too.
      --num-executors=* | --conf=spark.executor.instances=* | --conf=spark.dynamicAllocation.enabled=false | \
        --conf=spark.streaming.dynamicAllocation.enabled=true) bobbin_scales=false ;;
      # These run only SQL.
      --conf=spark.dynamicAllocation.enabled=true | --class=org.apache.spark.sql.hive.thriftserver.*) bobbin_scales=${bobbin_scales:-true} ;;
      --py-files=* | --jars=* | --packages=* | --driver-class-path=*) bobbin_libraries+=("$bobbin_text") ;;
      --conf=spark.jars=* | --conf=spark.jars.packages=* | --conf=spark.driver.extraClassPath=*) bobbin_libraries+=("--jars=${bobbin_text#*=*=}") ;;
      # Our archive of Spark's jars, and our order of them, would win over these.
      --conf=spark.yarn.jars=* | --conf=spark.yarn.archive=* | --conf=spark.yarn.user.classpath.first=true)
        bobbin_own_jars=(--properties-file "$SPARK_CONF_DIR/spark-own-jars.conf") bobbin_cluster_flags=()
        ;;
      --deploy-mode=*) bobbin_mode=${bobbin_text##*=} ;;
      --conf=spark.submit.deployMode=*) bobbin_mode=${bobbin_mode:-${bobbin_text##*=}} ;;
      --master=yarn) ;;
      --master=* | -h | --help | --version | --kill=* | --status=*) bobbin_on_yarn='' bobbin_watched='' ;;
      # Flags would win over that file's settings.
      --properties-file=* | --extra-properties-file=*) bobbin_file=true bobbin_cluster_flags=() bobbin_scales=false ;;
    esac
    bobbin_flags+=("${bobbin_flag[@]}")
  done
  if [[ $bobbin_on_yarn && ${bobbin_dynamic[*]} && $bobbin_scales != false ]]; then
    if [[ $bobbin_scales ]] || { [[ ${bobbin_check-} ]] && "${bobbin_check[@]}" "${bobbin_libraries[@]}" -- "${1-}" </dev/null; }; then
      bobbin_first+=("${bobbin_dynamic[@]}")
    fi
  fi
  if [[ ! $bobbin_file ]]; then
    bobbin_first+=("${bobbin_own_jars[@]}")
  fi
  if [[ $bobbin_mode == cluster ]]; then
    # This JVM only submits.
    SPARK_SUBMIT_OPTS="-XX:TieredStopAtLevel=1 $bobbin_submitter ${SPARK_SUBMIT_OPTS-}"
    bobbin_first+=("${bobbin_cluster_flags[@]}")
    unset bobbin_sender bobbin_watched
  elif [[ ${1-} == pyspark-shell* ]]; then
    # Python has started this JVM, whose exit status says nothing of Python's.
    unset bobbin_watched
  fi
  bobbin_program=${1-}
  set -- "${bobbin_first[@]}" "${bobbin_flags[@]}" "$@"
fi
if [[ ${bobbin_sender-} ]]; then
  # The driver inherits file 97, and the sender ends when that closes. It is nobody's child, so no script waits for it.
  BOBBIN_SPARK_EVENTS=$(mktemp -d "${TMPDIR:-/tmp}/bobbin-events-XXXXXX" || mktemp -d /tmp/bobbin-events-XXXXXX) || exit
  export BOBBIN_SPARK_EVENTS
  exec 97> >("${bobbin_sender[@]}" "$BOBBIN_SPARK_EVENTS" <&0 >/dev/null &)
fi
if [[ ${bobbin_watched-} && ${bobbin_watcher-} ]] && "${bobbin_watcher[@]}" --help &>/dev/null; then
  # Only a parent learns an exit status. spark-class ends with `exec java ...`, which this makes the watcher's child.
  set +o posix
  eval "exec() { builtin exec $(printf '%q ' "${bobbin_watcher[@]}" "--program=$bobbin_program") -- \"\$@\"; }"
  export -nf exec
fi
unset "${!bobbin_@}"
