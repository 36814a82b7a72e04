queues:
    default:
        guaranteed: 20%
        weight: 20
        masterShare: 20%
        maxApps: 2000
        userMax: memory=20%
        softUserMax: true
        submit:
            - '*'
        maxRunTime: 1h0m0s
        labels:
            - nothing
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
        maxApps: 4500
        userMax: memory=45%
        softUserMax: true
        userMaxApps: 1125
        order: fair
        labels:
            - nothing
    prod.ml:
        guaranteed: 15%
        max: cores=128,memory=512g,gpu=8
        weight: 1
        masterShare: 20%
        maxRunningApps: 4
        maxApps: 1500
        stopped: true
        userMax: memory=15%
        softUserMax: true
        labels:
            - nothing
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
        yarnMinimum: cores=1,memory=1g
        yarnIncrement: memory=1g
        yarnMaximum: cores=4,memory=8g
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
            userMax: memory=2%
            softUserMax: true
            labels:
                - nothing
placement:
    - queue: '{namedPath}'
    - for:
        - robot
      queue: prod.etl
    - for:
        - '@interns'
      queue: default
    - queue: users.{user}
      create: true
      levels: 1
    - queue: default
# approximated: yarn.scheduler.capacity.resource-calculator = org.apache.hadoop.yarn.util.resource.DefaultResourceCalculator: cores count too, as with the DominantResourceCalculator, in all but userMax
# not carried over: yarn.scheduler.capacity.root.default.acl_administer_queue = *: it would let every user kill and move others' applications; name the administrators
# carried over: yarn.scheduler.capacity.user-limit-factor: YARN's default of 1 holds for the queues that don't set it
# approximated: the minimum-user-limit-percent of queue prod.etl: the queue is fair, so its users share it evenly
# approximated: queue prod.ml: it has no capacity in partition gpu that can be carried over, so it may not use that label
# carried over: sizes of containers, from YARN's defaults, as there is no yarn-site.xml beside the file or in HADOOP_CONF_DIR: asks by YARN's protocol are raised to cores=1,memory=1g, rounded up to multiples of memory=1g, and refused above cores=4,memory=8g; change that with `bobbin admin queue set root --yarn-minimum`, --yarn-increment and --yarn-maximum
# approximated: yarn.scheduler.capacity.queue-mappings = g:interns:gone: it leads to no one queue that takes applications, so its fallback holds
# not carried over: yarn.scheduler.capacity.node-locality-delay = 40: asks never wait for a closer node
# not carried over: YARN's other defaults: where the files say nothing, queues are fair and preemptible, asks may have any priority and label, and submit lists hold even if root has none
# approximated: limits on app masters: masterShare is a part of a queue's max, and a user's first app master may pass it
