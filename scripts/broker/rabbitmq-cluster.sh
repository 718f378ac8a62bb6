# shellcheck shell=bash disable=SC2154
# Three nodes of RabbitMQ 4.x. `up` also brings back nodes that a test has killed.

# shellcheck source=scripts/broker/rabbitmq.sh
source "$scripts/broker/rabbitmq.sh"

rabbitmq_node_port() { echo $((rabbitmq_port + 16 * ($1 + 1))); }

rabbitmq-cluster_up() {
  local home=$state/rabbitmq-cluster epmd node
  epmd=$(rabbitmq_node_port 1)
  rabbitmq_install
  need_certificates
  for node in 1 2 3; do
    rabbitmq_configure "$home/node$node" "node$node" "$(rabbitmq_node_port $node)" "$epmd" <<CONF
cluster_formation.peer_discovery_backend = classic_config
cluster_formation.classic_config.nodes.1 = node1@localhost
cluster_formation.classic_config.nodes.2 = node2@localhost
cluster_formation.classic_config.nodes.3 = node3@localhost
CONF
  done
  start rabbitmq-cluster epmd "$home/node1/run" epmd
  await rabbitmq-cluster epmd listening "$epmd"
  for node in 1 2 3; do
    start rabbitmq-cluster "node$node" "$home/node$node/run" rabbitmq-server
  done
  for node in 1 2 3; do
    rabbitmq_await rabbitmq-cluster "node$node" "$(rabbitmq_node_port $node)"
  done
  await rabbitmq-cluster node1 "$home/node1/ctl" await_online_nodes 3
}

rabbitmq-cluster_env() {
  local home=$state/rabbitmq-cluster node
  for node in 1 2 3; do
    rabbitmq_exports "DLQCTL_TEST_RABBITMQ_NODE$node" "$home/node$node" "$(rabbitmq_node_port $node)"
    printf 'export %s=%q\n' "DLQCTL_TEST_RABBITMQ_NODE${node}_PID_FILE" "$home/node$node.pid"
  done
}
