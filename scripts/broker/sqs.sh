# ElasticMQ, which speaks the Amazon SQS API and keeps its messages in an H2 database, or with
# DLQCTL_SQS_PERSIST=false in memory.
# shellcheck shell=bash disable=SC2154 # scripts/brokers sets $cache and $state

sqs_port=14510

sqs_configure() {
  cat >"$state/sqs/elasticmq.conf" <<CONF
include classpath("application.conf")
node-address { protocol = http, host = "127.0.0.1", port = $sqs_port, context-path = "" }
rest-sqs { bind-hostname = "127.0.0.1", bind-port = $sqs_port, sqs-limits = strict }
aws { region = us-east-1, accountId = "000000000000" }
messages-storage.enabled = ${DLQCTL_SQS_PERSIST:-true}
# By default H2 writes a commit late, and closes while the server still answers. A restart could then
# undo a send or a delete that was confirmed.
messages-storage.uri = "jdbc:h2:$state/sqs/messages;WRITE_DELAY=0;DB_CLOSE_ON_EXIT=FALSE"
pekko.loglevel = WARNING
pekko.http.server { backlog = 1024, max-connections = 4096 }
CONF
  cat >"$state/sqs/logback.xml" <<'XML'
<configuration>
  <appender name="out" class="ch.qos.logback.core.ConsoleAppender">
    <encoder><pattern>%d %level %logger %msg%n</pattern></encoder>
  </appender>
  <logger name="org.elasticmq.server" level="INFO"/>
  <root level="WARN"><appender-ref ref="out"/></root>
</configuration>
XML
  # The benchmarks run a second server with this, and override settings with -D arguments.
  cat >"$state/sqs/launch" <<LAUNCH
#!/bin/sh
exec "$(command -v java)" -Xmx2g $java_tier -XX:+UseParallelGC -Dfile.encoding=UTF-8 \\
  -Dconfig.file="$state/sqs/elasticmq.conf" -Dlogback.configurationFile="$state/sqs/logback.xml" \\
  "\$@" -cp "$cache/elasticmq/*" org.elasticmq.server.Main
LAUNCH
  chmod +x "$state/sqs/launch"
}

sqs_up() {
  maven_jars "$cache/elasticmq" org.elasticmq:elasticmq-server_2.13:1.7.1
  need_certificates
  sqs_configure
  running "$state/sqs/elasticmq.pid" || : >"$state/sqs/elasticmq.log"
  start sqs elasticmq "$state/sqs/launch"
  # The port opens before the stored queues are back.
  await sqs elasticmq grep -q 'ElasticMQ server .* started in' "$state/sqs/elasticmq.log"
}

sqs_env() {
  printf 'export DLQCTL_TEST_SQS_LAUNCHER=%q\n' "$state/sqs/launch"
  cat <<EXPORTS
export DLQCTL_TEST_SQS=http://127.0.0.1:$sqs_port
export AWS_ENDPOINT_URL=http://127.0.0.1:$sqs_port
export AWS_REGION=us-east-1
export AWS_ACCESS_KEY_ID=test
export AWS_SECRET_ACCESS_KEY=test
export AWS_EC2_METADATA_DISABLED=true
EXPORTS
}
