# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'bobbin_leader{instance="a"}', values: 1x5 0x5}
      - {series: 'bobbin_leader{instance="b"}', values: 0x11}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 4m, exp_samples: []}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 9m
        exp_samples: [{labels: '{alertname="BobbinHasNoLeader"}', value: 1}]
  - interval: 1m
    input_series:
      - {series: bobbin_leader, values: 1x20}
      - {series: 'bobbin_queue_pending_cores{queue="starved",leaf="true"}', values: 4x20}
      - {series: 'bobbin_queue_used_cores{queue="starved",leaf="true"}', values: 1x20}
      - {series: 'bobbin_queue_guaranteed_cores{queue="starved",leaf="true"}', values: 8x20}
      - {series: 'bobbin_queue_used_memory_bytes{queue="starved",leaf="true"}', values: 1x20}
      - {series: 'bobbin_queue_guaranteed_memory_bytes{queue="starved",leaf="true"}', values: 8x20}
      - {series: 'bobbin_queue_pending_cores{queue="busy",leaf="true"}', values: 4x20}
      - {series: 'bobbin_queue_used_cores{queue="busy",leaf="true"}', values: 8x20}
      - {series: 'bobbin_queue_guaranteed_cores{queue="busy",leaf="true"}', values: 8x20}
      - {series: 'bobbin_queue_used_memory_bytes{queue="busy",leaf="true"}', values: 1x20}
      - {series: 'bobbin_queue_guaranteed_memory_bytes{queue="busy",leaf="true"}', values: 8x20}
    promql_expr_test:
      - expr: count by (alertname, queue) (ALERTS{alertstate="firing"})
        eval_time: 18m
        exp_samples: [{labels: '{alertname="BobbinQueueStarved",queue="starved"}', value: 1}]
