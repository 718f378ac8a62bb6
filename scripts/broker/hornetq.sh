# shellcheck shell=bash disable=SC2154
# HornetQ 2.4 and 2.2 from Maven Central, each with the JMS application that the tests drive.

# The POMs name a JNDI server that is not on Maven Central, so no artifact brings its dependencies.
hornetq_jms=org.apache.geronimo.specs:geronimo-jms_2.0_spec:1.0-alpha-2:alone
hornetq_24=("$hornetq_jms" io.netty:netty-all:4.0.13.Final:alone org.jboss.logging:jboss-logging:3.1.0.GA:alone
  org.hornetq:hornetq-{server,core-client,commons,journal,jms-client,native}:2.4.7.Final:alone)
hornetq_22=("$hornetq_jms" org.jboss.netty:netty:3.2.6.Final:alone org.hornetq:hornetq-{core,jms}:2.2.13.Final:alone)

# hornetq_start VERSION PORT ARTIFACT...: TLS is one port above, and the application two.
hornetq_start() {
  local home=$state/hornetq/$1 jars=$cache/hornetq-$1 sources=$scripts/broker/hornetq
  maven_jars "$jars" "${@:3}"
  if ! running "$home.pid"; then
    mkdir -p "$home"
    openssl pkcs12 -export -in "$state/tls/server.pem" -inkey "$state/tls/server.key" \
      -passout pass:dlqctl -out "$home/server.p12"
    javac -proc:none -nowarn -cp "$jars/*" -d "$home/classes" "$sources"/*.java
  fi
  # Netty 3 predates TLS 1.3, and stalls after its handshake.
  start hornetq "$1" java -Xmx1g "$java_tier" -XX:+UseParallelGC -Djdk.tls.server.protocols=TLSv1.2 -cp "$home/classes:$jars/*" \
    TestBroker "$sources/broker.xml" "$home" "$2"
}

hornetq_up() {
  need_certificates
  hornetq_start 2.4 15445 "${hornetq_24[@]}"
  hornetq_start 2.2 15455 "${hornetq_22[@]}"
  await hornetq 2.4 listening 15447
  await hornetq 2.2 listening 15457
  # A JVM's first handshake is slow, and on a busy machine could outlast a test's connection.
  await hornetq 2.4 openssl s_client -connect 127.0.0.1:15446 </dev/null
  await hornetq 2.2 openssl s_client -connect 127.0.0.1:15456 </dev/null
}

# hornetq_exports VARIABLE VERSION PORT
hornetq_exports() {
  local login=dlqctl:dlqctl-secret@127.0.0.1
  printf 'export %s=%q\n' "$1" "hornetq://$login:$3" "$1_TLS" "hornetq+tls://$login:$(($3 + 1))" \
    "$1_APPLICATION" "127.0.0.1:$(($3 + 2))" "$1_JARS" "$cache/hornetq-$2"
}

hornetq_env() {
  hornetq_exports DLQCTL_TEST_HORNETQ 2.4 15445
  hornetq_exports DLQCTL_TEST_HORNETQ_2_2 2.2 15455
}
