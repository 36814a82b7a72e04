queues:
    default:
        guaranteed: 20%
        weight: 20
        masterShare: 20%
        userMax: 20%
        submit:
            - '*'
        maxRunTime: 1h0m0s
    prod:
        guaranteed: 60%
        max: 80%
        weight: 60
        submit:
            - ada
            - zoë
            - '@data'
        preemptible: false
    prod.etl:
        guaranteed: 45%
        max: 60%
        weight: 3
        masterShare: 20%
        order: fifo
    prod.ml:
        guaranteed: 15%
        max: cores=128,memory=512g,gpu=8
        weight: 1
        masterShare: 20%
        stopped: true
    root:
        maxApps: 10000
        userMaxRunningApps: 20
        users:
            robot:
                maxRunningApps: 200
        submit:
            - nobody
        admin:
            - '@ops'
    users:
        guaranteed: 20%
        weight: 20
        submit:
            - '@staff'
        template:
            guaranteed: 2%
            max: 25%
            weight: 10
            masterShare: 20%
placement:
    - for:
        - robot
      queue: prod.etl
    - queue: users.{user}
      create: true
# yarn.scheduler.capacity.root.default.acl_administer_queue = *: it would let every user kill and move others' applications; name the administrators
# yarn.scheduler.capacity.root.prod.ml.max-parallel-apps = ${ml.apps}: it is not a whole number
# yarn.scheduler.capacity.node-locality-delay = 40: asks never wait for a closer node
# yarn.scheduler.capacity.resource-calculator = org.apache.hadoop.yarn.util.resource.DefaultResourceCalculator: cores always count, as with the DominantResourceCalculator
# yarn.scheduler.capacity.root.prod.etl.minimum-user-limit-percent = 25: a fair queue's users always share it evenly; userMax caps them
# yarn.scheduler.capacity.root.prod.ml.accessible-node-labels = gpu: queues have no shares of labelled nodes; any ask may name labels, and exclusive nodes take only those that do
# placement in gone: queue "gone" is missing; add it, or change the rule
