<configuration><property><name>t.inner</name><value>from the top folder</value></property></configuration>
