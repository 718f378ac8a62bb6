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
artemis_artifacts=(org.slf4j:slf4j-simple:2.0.17
  "$artemis_group":artemis-{jakarta-server,jakarta-client,amqp-protocol}:"$artemis_version")

# artemis_start BROKER JARS MAIN_CLASS [JAVA_OPTION...]: compiles the shared classes and BROKER's own, and runs them.
artemis_start() {
  local home=$state/$1 shared=$scripts/broker/artemis
  need_certificates
  if ! running "$home/broker.pid"; then
    openssl pkcs12 -export -in "$state/tls/server.pem" -inkey "$state/tls/server.key" \
      -passout pass:dlqctl -out "$home/server.p12"
    javac -proc:none -nowarn -cp "$2/*" -sourcepath "$shared" -d "$home/classes" "$scripts/broker/$1"/*.java
  fi
  start "$1" broker java -Xmx1500m "$java_tier" -XX:+UseParallelGC -cp "$home/classes:$2/*" \
    -Dorg.slf4j.simpleLogger.defaultLogLevel=error -Dartemis.instance="$home" "${@:4}" "$3" "$shared/broker.xml"
}

# artemis_exports VARIABLE PORT: a broker's URL, and its application two ports above.
artemis_exports() {
  printf 'export %s=%q\n' "$1" "artemis://dlqctl:dlqctl-secret@127.0.0.1:$2" "$1_APPLICATION" "127.0.0.1:$(($2 + 2))"
}

artemis_up() {
  maven_jars "$artemis_jars" "${artemis_artifacts[@]}"
  artemis_start artemis "$artemis_jars" TestBroker \
    -Dport=$artemis_port -Dtls.port=$artemis_tls_port -Dapplication.port=$artemis_application_port
  await artemis broker listening $artemis_application_port
}

artemis_env() {
  artemis_exports DLQCTL_TEST_ARTEMIS $artemis_port
  printf 'export %s=%q\n' \
    DLQCTL_TEST_ARTEMIS_TLS "artemis+tls://dlqctl:dlqctl-secret@127.0.0.1:$artemis_tls_port" \
    DLQCTL_TEST_ARTEMIS_JARS "$artemis_jars"
}
