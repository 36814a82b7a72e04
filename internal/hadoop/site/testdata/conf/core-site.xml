<?xml version="1.0" encoding="UTF-8"?>
<configuration xmlns:xi="http://www.w3.org/2001/XInclude">
  <property><name>t.before</name><value>outer</value></property>
  <xi:include href="more/keys.xml">
    <xi:fallback><property><name>t.unused.fallback</name><value>no</value></property></xi:fallback>
  </xi:include>
  <xi:include href="absent.xml">
    <xi:fallback><property><name>t.fallback</name><value>yes</value></property></xi:fallback>
  </xi:include>
  <xi:include href="absent.xml"><xi:fallback/></xi:include>
  <property><name>t.after</name><value>outer</value></property>
  <property name="t.short" value="form" final="true"/>
  <property><name>
    t.spaced
  </name><value> kept </value><description>not a value</description></property>
  <property><value><![CDATA[a<b]]>&amp;<!-- and -->c</value><name>t.cdata</name></property>
  <configuration><property><name>t.nested</name><value>deep</value></property></configuration>
  <property><name>t.final</name><value>core</value><final>true</final></property>
  <property><name>t.not.final</name><value>core</value><final> true</final></property>
  <property><name>t.final.unset</name><final>true</final></property>
  <property><name>t.emptied</name><value>core</value></property>
  <property><name>fs.default.name</name><value>hdfs://old</value></property>
  <property><name>t.through.old.name</name><value>${fs.default.name}/x</value></property>
  <property><name>t.later</name><value>${t.zone}.${t.${t.part}}</value></property>
  <property><name>t.part</name><value>zone</value></property>
  <property><name>t.unset</name><value>${t.zone} ${nothing} ${t.zone}</value></property>
  <property><name>t.self</name><value>${t.zone}${t.self}</value></property>
  <property><name>t.no.variable</name><value>${} ${a b} $t.zone ${t.zone</value></property>
  <property><name>t.env</name><value>${env.SITE_SET} ${env.SITE_UNSET-a} [${env.SITE_EMPTY-b}] ${env.SITE_EMPTY:-c-d} ${env.SITE_SET:-e}</value></property>
</configuration>
