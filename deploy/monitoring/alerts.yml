# Example alerts, for the two jobs that `bobbin admin scrape-token` writes. docs/monitoring.md lists the metrics.
groups:
  - name: bobbin
    rules:
      - alert: BobbinHasNoLeader
        expr: absent(bobbin_leader == 1)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No manager leads. Containers go on running, but none is granted.
      - alert: BobbinManagerDown
        expr: bobbin_manager_alive == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Manager {{ $labels.manager }} is down.
      - alert: BobbinLeaderKeepsChanging
        expr: changes(max(bobbin_epoch)[30m:1m]) >= 3
        labels: {severity: warning}
        annotations:
          summary: The leader keeps changing. Look at the managers' disks and network.
      - alert: BobbinLeaderIsBehind
        expr: bobbin_loop_delay_seconds > 0.5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Events wait for the leader. Give it more CPU.
      - alert: BobbinHasWarnings
        expr: bobbin_warnings > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "`bobbin admin status` has warnings, such as a full etcd."
      - alert: BobbinNodesOutOfService
        expr: sum(bobbin_nodes{state=~"lost|unhealthy"}) / sum(bobbin_nodes) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over a tenth of the nodes are lost or unhealthy. `bobbin admin node list` says why.
      - alert: BobbinNodeDaemonDown
        expr: up{job="bobbin-nodes"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.daemon }} daemon of {{ $labels.node }} doesn't answer.
      - alert: BobbinNodeNotReady
        expr: bobbin_ready{job="bobbin-nodes"} == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} fails its {{ $labels.check }} check."
      - alert: BobbinQueueStarved
        expr: >-
          bobbin_queue_pending_cores{leaf="true"} > 0
          and bobbin_queue_used_cores < bobbin_queue_guaranteed_cores / 2
          and bobbin_queue_used_memory_bytes < bobbin_queue_guaranteed_memory_bytes / 2
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Queue {{ $labels.queue }} waits with under half of its guarantee. `bobbin app why` says what for.
