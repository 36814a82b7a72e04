queues:
    adhoc:
        max: cores=4,memory=4g
        weight: 0.001
        maxRunningApps: 50
    default:
        maxRunningApps: 50
    odd:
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
    prod.etl:
        guaranteed: cores=8,memory=32g
        masterShare: 10%
        maxRunningApps: 50
        order: fifo
    root:
        userMaxRunningApps: 5
        users:
            robot:
                maxRunningApps: 30
        admin:
            - olga
    users:
        maxRunningApps: 50
        template:
            max: 10%
            maxRunningApps: 50
placement:
    - queue: '{group}'
    - queue: users.{user}
      create: true
    - queue: default
# defaultFairSharePreemptionThreshold = 0.5: preemption needs no tuning; only preemptionGrace and preemptible can be set
# queue prod: minSharePreemptionTimeout = 30: preemption needs no tuning; only preemptionGrace and preemptible can be set
# queue adhoc: weight = 0: carried over as 0.001, since a weight must be above 0
# queue odd: maxResources = 30% cpu, 60% memory: a share is one percentage of every resource, or amounts only
# placement rule primaryGroup: carried over, but it takes the first of the user's groups that fits, primary or not
# queue adhoc: minResources = cores=4,memory=8g: queue "adhoc": guaranteed (cores=4,memory=8g) is more than max (cores=4,memory=4g)
