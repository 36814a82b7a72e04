<configuration xmlns:xi="http://www.w3.org/2001/XInclude">
  <property><name>t.before</name><value>included</value></property>
  <property><name>t.after</name><value>included</value></property>
  <xi:include href="more/inner.xml"/>
</configuration>
