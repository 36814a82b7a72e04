#!/bin/bash
# Stands in for Hadoop's hadoop, hdfs, mapred and yarn, which Maven doesn't serve. It knows the subcommands that tests use.
set -eu
home=$(dirname "$(dirname "$0")")
path=${HADOOP_CONF_DIR:-$home/etc/hadoop}
for part in common/lib common hdfs mapreduce yarn; do
  path+=":$home/share/hadoop/$part/*"
done
path+=${HADOOP_CLASSPATH:+:$HADOOP_CLASSPATH}
tools=":$home/share/hadoop/tools/lib/*"

case $(basename "$0"):$1 in
*:classpath) class=util.Classpath; [ $# -gt 1 ] || exec echo "$path" ;;
*:jar) class=util.RunJar ;;
*:version) class=util.VersionInfo ;;
hadoop:fs | hdfs:dfs) class=fs.FsShell ;;
hadoop:distcp) class=tools.DistCp path+=$tools ;;
mapred:streaming) class=streaming.HadoopStreaming path+=$tools ;;
mapred:job) class=mapred.JobClient ;;
mapred:queue) class=mapred.JobQueueClient ;;
mapred:historyserver) class=mapreduce.v2.hs.JobHistoryServer ;;
yarn:app | yarn:application | yarn:applicationattempt | yarn:container) class=yarn.client.cli.ApplicationCLI; set -- "$1" "$@" ;;
yarn:cluster | yarn:logs | yarn:node | yarn:queue | yarn:top) class=yarn.client.cli.${1^}CLI ;;
*) class= ;;
esac
# Any other word is a class.
class=${class:+org.apache.hadoop.$class}
export CLASSPATH=$path
# shellcheck disable=SC2086 # Each is a list of options.
exec java --add-opens=java.base/java.lang=ALL-UNNAMED ${HADOOP_OPTS-} ${HADOOP_CLIENT_OPTS-} "${class:-$1}" "${@:2}"
