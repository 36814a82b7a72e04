<?xml version="1.0"?>
<configuration>
  <property><name>yarn.scheduler.capacity.maximum-applications</name><value>10000</value></property>
  <property><name>yarn.scheduler.capacity.maximum-am-resource-percent</name><value>0.2</value></property>
  <property><name>yarn.scheduler.capacity.resource-calculator</name><value>org.apache.hadoop.yarn.util.resource.DefaultResourceCalculator</value></property>
  <property><name>yarn.scheduler.capacity.node-locality-delay</name><value>40</value></property>
  <property><name>yarn.scheduler.capacity.user.max-parallel-apps</name><value>20</value></property>
  <property><name>yarn.scheduler.capacity.user.robot.max-parallel-apps</name><value>200</value></property>
  <property><name>yarn.scheduler.capacity.root.queues</name><value>default, prod,users</value></property>
  <property><name>yarn.scheduler.capacity.root.acl_submit_applications</name><value> </value></property>
  <property><name>yarn.scheduler.capacity.root.acl_administer_queue</name><value> ops</value></property>
  <property><name>yarn.scheduler.capacity.root.default.capacity</name><value>20</value></property>
  <property><name>yarn.scheduler.capacity.root.default.maximum-capacity</name><value>-1</value></property>
  <property><name>yarn.scheduler.capacity.root.default.user-limit-factor</name><value>1</value></property>
  <property><name>yarn.scheduler.capacity.root.default.state</name><value>RUNNING</value></property>
  <property><name>yarn.scheduler.capacity.root.default.acl_submit_applications</name><value>*</value></property>
  <property><name>yarn.scheduler.capacity.root.default.acl_administer_queue</name><value>*</value></property>
  <property><name>yarn.scheduler.capacity.root.default.maximum-application-lifetime</name><value>3600</value></property>
  <property><name>yarn.scheduler.capacity.root.prod.capacity</name><value>60</value></property>
  <property><name>yarn.scheduler.capacity.root.prod.maximum-capacity</name><value>80</value></property>
  <property><name>yarn.scheduler.capacity.root.prod.queues</name><value>etl,ml</value></property>
  <property><name>yarn.scheduler.capacity.root.prod.acl_submit_applications</name><value>ada,zoë data</value></property>
  <property><name>yarn.scheduler.capacity.root.prod.disable_preemption</name><value>true</value></property>
  <property><name>yarn.scheduler.capacity.root.prod.etl.capacity</name><value>3w</value></property>
  <property><name>yarn.scheduler.capacity.root.prod.etl.ordering-policy</name><value>fifo</value></property>
  <property><name>yarn.scheduler.capacity.root.prod.etl.maximum-capacity</name><value>75</value></property>
  <property><name>yarn.scheduler.capacity.root.prod.etl.minimum-user-limit-percent</name><value>25</value></property>
  <property><name>yarn.scheduler.capacity.root.prod.ml.capacity</name><value>1w</value></property>
  <property><name>yarn.scheduler.capacity.root.prod.ml.maximum-capacity</name><value>[memory=512Gi,vcores=128,yarn.io/gpu=8]</value></property>
  <property><name>yarn.scheduler.capacity.root.prod.ml.accessible-node-labels</name><value>gpu</value></property>
  <property><name>yarn.scheduler.capacity.root.prod.ml.state</name><value>STOPPED</value></property>
  <property><name>yarn.scheduler.capacity.root.prod.ml.max-parallel-apps</name><value>4</value></property>
  <property><name>yarn.scheduler.capacity.root.users.capacity</name><value>20</value></property>
  <property><name>yarn.scheduler.capacity.root.users.acl_submit_applications</name><value> staff</value></property>
  <property><name>yarn.scheduler.capacity.root.users.auto-create-child-queue.enabled</name><value>true</value></property>
  <property><name>yarn.scheduler.capacity.root.users.leaf-queue-template.capacity</name><value>10</value></property>
  <property><name>yarn.scheduler.capacity.root.users.leaf-queue-template.maximum-capacity</name><value>25</value></property>
  <property><name>yarn.scheduler.capacity.queue-mappings</name><value>u:robot:etl,g:interns:gone,u:%user:users.%user</value></property>
  <property><name>yarn.scheduler.capacity.queue-mappings-override.enable</name><value>false</value></property>
</configuration>
