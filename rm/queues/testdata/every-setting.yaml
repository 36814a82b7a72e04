queues:
  root:
    masterShare: 60%
    admin: ["@ops"]
  default:
  etl:
    guaranteed: 33.3%
    max: 80%
    weight: 2.5
    maxRunningApps: 10
    maxApps: 100
    userMax: cores=8,memory=1500m,gpu=0
    userMaxRunningApps: 2
    users:
      ada.l: {max: 50%, maxRunningApps: 5}
    submit: [ada.l, "@data"]
    order: fifo
    preemptible: false
    preemptionGrace: 0s
    maxRunTime: 90min
    maxPriority: 0
  etl.nightly: {}
  old: {stopped: true}
  users:
    template: {max: 10%}
placement:
  - {for: [robot], queue: etl.nightly, override: true}
  - {queue: "users.{user}", create: true}
nodeShapes:
  - {capacity: "cores=64,memory=512g,gpu=8", labels: {pool: gpu}, exclusive: true}
