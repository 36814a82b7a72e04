queues:
    adhoc:
        max: cores=4,memory=4g
        weight: 0.001
        maxRunningApps: 50
    odd:
        max: cores=30%,memory=60%
        maxRunningApps: 50
    prod:
        guaranteed: cores=16,memory=64g
        max: 80%
        weight: 3
        maxRunningApps: 50
        submit:
            - ada
            - '@data'
        preemptible: false
        template:
            maxRunningApps: 50
    prod.etl:
        guaranteed: cores=8,memory=32g
        masterShare: 10%
        maxRunningApps: 50
        order: fifo
    root:
        maxRunningApps: 50
        userMaxRunningApps: 5
        users:
            robot:
                maxRunningApps: 30
        admin:
            - olga
        yarnMinimum: cores=1,memory=1g
        yarnIncrement: cores=1,memory=1g
        yarnMaximum: cores=4,memory=8g
        template:
            maxRunningApps: 50
    users:
        maxRunningApps: 50
        template:
            max: 10%
            maxRunningApps: 50
placement:
    - queue: '{named}'
      override: true
    - queue: '{named}'
      reject: true
      override: true
    - queue: '{primaryGroup}'
      override: true
    - queue: '{primaryGroup}'
      reject: true
      override: true
    - queue: users.{user}
      create: true
      levels: 2
      override: true
    - queue: users.{user}
      reject: true
      override: true
    - queue: default
      create: true
      levels: 1
      override: true
# not carried over: defaultFairSharePreemptionThreshold = 0.5: preemption needs no tuning; only preemptionGrace and preemptible can be set
# approximated: queue adhoc: weight = 0: it is 0.001, since a weight must be above 0
# not carried over: queue prod: minSharePreemptionTimeout = 30: preemption needs no tuning; only preemptionGrace and preemptible can be set
# carried over: sizes of containers, from YARN's defaults, as there is no yarn-site.xml beside the file or in HADOOP_CONF_DIR: asks by YARN's protocol are raised to cores=1,memory=1g, rounded up to multiples of cores=1,memory=1g, and refused above cores=4,memory=8g; change that with `bobbin admin queue set root --yarn-minimum`, --yarn-increment and --yarn-maximum
# approximated: placement rule primaryGroup: groups are those of `bobbin admin user`, and the first is the primary one; of several that have a queue, the first that leads to a leaf wins, and a user with none goes on to the next rule
# not carried over: YARN's other defaults: where the files say nothing, queues are fair and preemptible, asks may have any priority and label, and submit lists hold even if root has none
# approximated: limits on app masters: masterShare is a part of a queue's max, and a user's first app master may pass it
# not carried over: the guarantee of queue adhoc = cores=4,memory=8g: queue "adhoc": guaranteed (cores=4,memory=8g) is more than max (cores=4,memory=4g)
