# shellcheck shell=bash disable=SC2154
# The last RabbitMQ 3: 3.13.7 from conda-forge, or Debian's package where micromamba is missing.

# shellcheck source=scripts/broker/rabbitmq.sh
source "$scripts/broker/rabbitmq.sh"
rabbitmq_3_port=$((rabbitmq_port + 16))

rabbitmq-3_up() {
  rabbitmq_install rabbitmq-3.13 'rabbitmq-server=3.13.7'
  rabbitmq_start_alone rabbitmq-3 "$rabbitmq_3_port"
}

rabbitmq-3_env() { rabbitmq_exports DLQCTL_TEST_RABBITMQ_3 "$state/rabbitmq-3" "$rabbitmq_3_port"; }
