# shellcheck shell=bash disable=SC2154
# Artemis from Maven Central, and in the same JVM the JMS application that the tests drive.

artemis_version=${DLQCTL_ARTEMIS_VERSION:-2.57.0}
# The project left ActiveMQ with 2.50.
case $artemis_version in
  2.[0-4]?.*) artemis_group=org.apache.activemq ;;
  *) artemis_group=org.apache.artemis ;;
esac
artemis_jars=$cache/artemis-$artemis_version
artemis_port=16160
artemis_tls_port=16161
artemis_application_port=16162

artemis_up() {
  local home=$state/artemis source=$scripts/broker/artemis
  maven_jars "$artemis_jars" org.slf4j:slf4j-simple:2.0.17 \
    "$artemis_group":artemis-{jakarta-server,jakarta-client,amqp-protocol}:"$artemis_version"
  need_certificates
  if ! running "$home/broker.pid"; then
    openssl pkcs12 -export -in "$state/tls/server.pem" -inkey "$state/tls/server.key" \
      -passout pass:dlqctl -out "$home/server.p12"
    javac -proc:none -cp "$artemis_jars/*" -d "$home/classes" "$source"/*.java
  fi
  start artemis broker java -Xmx1500m -XX:+UseParallelGC -cp "$home/classes:$artemis_jars/*" \
    -Dorg.slf4j.simpleLogger.defaultLogLevel=error -Dartemis.instance="$home" \
    -Dport=$artemis_port -Dtls.port=$artemis_tls_port -Dapplication.port=$artemis_application_port \
    TestBroker "$source/broker.xml"
  await artemis broker listening $artemis_application_port
}

artemis_env() {
  printf 'export %s=%q\n' \
    DLQCTL_TEST_ARTEMIS "artemis://dlqctl:dlqctl-secret@127.0.0.1:$artemis_port" \
    DLQCTL_TEST_ARTEMIS_TLS "artemis+tls://dlqctl:dlqctl-secret@127.0.0.1:$artemis_tls_port" \
    DLQCTL_TEST_ARTEMIS_APPLICATION "127.0.0.1:$artemis_application_port" \
    DLQCTL_TEST_ARTEMIS_JARS "$artemis_jars"
}
