<?xml version="1.0"?>
<allocations>
  <queue name="root">
    <aclAdministerApps>olga</aclAdministerApps>
    <schedulingPolicy>drf</schedulingPolicy>
    <queue name="prod">
      <minResources>65536 mb, 16 vcores</minResources>
      <maxResources>80% cpu, 80% memory</maxResources>
      <weight>3.0</weight>
      <aclSubmitApps>ada data</aclSubmitApps>
      <allowPreemptionFrom>false</allowPreemptionFrom>
      <minSharePreemptionTimeout>30</minSharePreemptionTimeout>
      <queue name="etl">
        <minResources>vcores=8, memory-mb=32768</minResources>
        <schedulingPolicy>fifo</schedulingPolicy>
        <maxAMShare>0.1</maxAMShare>
      </queue>
    </queue>
    <pool name="adhoc">
      <minResources>8192 mb 4 vcores</minResources>
      <maxResources>4096 mb 4 vcores</maxResources>
      <weight>0</weight>
    </pool>
    <queue name="odd">
      <maxResources>30% cpu, 60% memory</maxResources>
    </queue>
    <queue name="users" type="parent">
      <maxChildResources>10%</maxChildResources>
    </queue>
  </queue>
  <user name="robot"><maxRunningApps>30</maxRunningApps></user>
  <userMaxAppsDefault>5</userMaxAppsDefault>
  <queueMaxAppsDefault>50</queueMaxAppsDefault>
  <defaultFairSharePreemptionThreshold>0.5</defaultFairSharePreemptionThreshold>
  <queuePlacementPolicy>
    <rule name="specified" create="false"/>
    <rule name="primaryGroup" create="false"/>
    <rule name="nestedUserQueue">
      <rule name="default" queue="root.users"/>
    </rule>
    <rule name="default"/>
  </queuePlacementPolicy>
</allocations>
