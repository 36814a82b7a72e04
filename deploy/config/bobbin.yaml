# Settings for this machine's daemons. They override cluster.yaml, which `bobbin admin init` and `bobbin join` write.
# Commented settings show their defaults. An unknown key is an error; check with `bobbin agent --config FILE --check`.

# After a change: systemctl restart bobbin-agent (containers keep running).
agent:
  # Here systemd runs the keeper.
  startKeeper: false
  #keeperDir: /var/lib/bobbin-keeper

  #credentials: /var/lib/bobbin-node/credentials.json
  #dir: /var/lib/bobbin-node

  # One folder on each disk, owned by bobbin, with mode 0711. List the same ones under shuffle.
  #workDirs: [/var/lib/bobbin-work]

  #listen: ":7441"
  #shufflePort: 7337
  # How other machines reach this one. Empty means the address that leads to the managers.
  #host: ""

  # What the node offers. 0 means what the machine has, less a core in 16 and a tenth of the memory (at most 8g).
  #cores: 0
  #memory: 0
  # Values for CUDA_VISIBLE_DEVICES, as in [0, 1]. With none, the NVIDIA driver is asked.
  #gpus: []
  #findGpus: true
  # Other countable things, as in {fpga: 2}. disk-mib is the local disk on offer; unset, it is what the work disks have room for.
  #resources: {}
  # As in {zone: a, spot: "true"}.
  #labels: {}
  #rack: ""

  #containers:
  #  # Variables for every container, as in {JAVA_HOME: /usr/lib/jvm/default-java}.
  #  env: {}
  #  # Threads count too.
  #  maxProcesses: 8192
  #  # From SIGTERM to SIGKILL.
  #  killGrace: 1s
  #  # Output kept on disk for one container, and for all of an application's ended containers. The oldest goes first.
  #  logCap: 1g
  #  applicationLogCap: 4g

  #cache:
  #  # Programs, files and unpacked archives that no container is using are evicted above this.
  #  size: 10g
  #  largestEntry: 64g

  #health:
  #  # Above this percentage a work disk loses its cache, then its heaviest application. If other programs filled it, it isn't used.
  #  maxDiskUse: 90
  #  diskInterval: 5s
  #  # The node is unhealthy while this program fails, takes too long, or prints a line that starts with ERROR.
  #  script: ""
  #  scriptInterval: 1min
  #  scriptTimeout: 1min

  #leaving:
  #  # While this program succeeds and prints a reason, the node drains, within `notice`. For spot machines.
  #  hook: ""
  #  hookInterval: 5s
  #  notice: 90s
  #  # How long a shutdown waits for the node to drain. Raise the unit's TimeoutStopSec with it.
  #  shutdownDrain: 1min

# After a change: systemctl reload bobbin-keeper (containers keep running).
keeper:
  # The account that may give the keeper orders.
  agentAccount: bobbin

  # Run every container as this account, not as the Unix account of the user who submitted it.
  # Users can then read each other's files.
  #sharedAccount: ""

  # Containers never run as root, as the agent's account, or as an account below this uid.
  #minUid: 1000

  # The journal and the agent's socket.
  #dir: /var/lib/bobbin-keeper

  # With false, memory is enforced by measuring, and CPU not at all.
  #cgroups: true

# After a change: systemctl restart bobbin-shuffle.
shuffle:
  # These three must agree with the agent's credentials, workDirs and shufflePort.
  #credentials: /var/lib/bobbin-node/credentials.json
  #workDirs: [/var/lib/bobbin-work]
  #listen: ":7337"

# After a change: systemctl restart bobbin-rm, on one manager at a time (containers keep running).
# Its name and addresses are in cluster.yaml.
rm:
  #dir: /var/lib/bobbin-rm
  #address: ":7440"
  # How long a node may be silent before it is lost, and how long it then stays listed.
  #nodeTimeout: 30s
  #forgetNodes: 7d
  # Ended applications are kept, with their logs, up to this many and for this long.
  #keepApplications: 20000
  #keepFor: 30d
  # The token that `bobbin env` gives Spark lapses when it has gone unused for this long.
  #hadoopTokenIdle: 90d
  # How long a client-mode Spark application waits, after its session stops, for its program's exit status.
  #driverLinger: 10min
  # Waiting and running applications of one user.
  #maxUserApplications: 10000
  # Disk for programs and logs that no live application needs.
  #blobSpace: 20g
  # Memory for users' connections and streams, to which 256 KiB is added for each node.
  #streamMemory: 256m
  # Disk for one user's new uploads and live applications. It is never more than half of what the others leave; 0 means that.
  #userBlobSpace: 0

  #web:
  #  # The pages, API and metrics; and running Spark applications' own pages. Empty means the port of `address` plus 3 and 4.
  #  address: ""
  #  proxyAddress: ""
  #  # PEM files with which browsers trust the pages. Without them, use `bobbin ui`.
  #  certificate: ""
  #  key: ""

  #kerberos:
  #  # Who renews and cancels applications' HDFS delegation tokens, such as bobbin/_HOST@EXAMPLE.COM. See docs/kerberos.md.
  #  principal: ""
  #  keytab: ""
  #  # The folder with core-site.xml and hdfs-site.xml. The managers call only the name nodes that those name.
  #  hadoopConfDir: ""
  #  # krb5.conf. Empty means $KRB5_CONFIG, or /etc/krb5.conf.
  #  config: ""

  # To keep logs in object storage, see logStorage in docs/monitoring.md.

etcd:
  # The embedded member's database. It is held to a twelfth of the disk.
  #quota: 2g
  # An etcd of your own instead: its client URLs, and the files for TLS.
  #endpoints: []
  #ca: ""
  #cert: ""
  #key: ""
  #username: ""
  #prefix: /bobbin/
  # Compact and defragment that etcd, and clear its alarm. It affects all who share it.
  #maintain: false
