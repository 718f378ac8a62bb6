# shellcheck shell=bash disable=SC2154
# RabbitMQ 4.x from conda-forge; without micromamba, or with DLQCTL_RABBITMQ_PACKAGE=debian,
# Debian's package. $state/rabbitmq/ctl runs rabbitmqctl against it.

# The first of sixteen ports: epmd, distribution, AMQP, AMQPS, HTTP, HTTPS, then rabbitmqctl's own.
rabbitmq_port=${DLQCTL_RABBITMQ_PORT:-25680}
rabbitmq_user=dlqctl
rabbitmq_password=dlqctl-test-password

# Sets rabbitmq_sbin to the folder of the broker's scripts, and rabbitmq_path to a PATH with its Erlang.
rabbitmq_install() {
  local prefix=$cache/rabbitmq
  rabbitmq_sbin=$prefix/lib/rabbitmq/sbin
  if [ "${DLQCTL_RABBITMQ_PACKAGE:-}" != debian ] &&
    { [ -x "$rabbitmq_sbin/rabbitmq-server" ] || have micromamba; }; then
    [ -x "$rabbitmq_sbin/rabbitmq-server" ] || conda_install "$prefix" 'rabbitmq-server>=4.2,<4.3'
    rabbitmq_path=$prefix/bin:$PATH
    return
  fi
  rabbitmq_path=$PATH
  rabbitmq_sbin=/usr/lib/rabbitmq/bin
  [ ! -x "$rabbitmq_sbin/rabbitmq-server" ] || return 0
  rabbitmq_unpack_debian "$cache/rabbitmq-debian"
}

# Installing the package would start a broker and an epmd on every interface, so the broker and
# its Erlang are only unpacked.
rabbitmq_unpack_debian() {
  local root=$1 package packages
  if [ ! -f "$root/.complete" ]; then
    have apt-get || die "install micromamba, or RabbitMQ in /usr/lib/rabbitmq, and try again"
    apt_install libsctp1 libtinfo6 openssl
    say "unpacking Debian's rabbitmq-server"
    mapfile -t packages < <(apt-cache depends --recurse --important rabbitmq-server |
      grep -E '^erlang-[a-z0-9-]+$' | grep -v hipe | sort -u)
    mkdir -p "$root"
    (cd "$root" && apt-get -qq download rabbitmq-server "${packages[@]}" 2>/dev/null) ||
      die "apt-get could not download rabbitmq-server"
    for package in "$root"/*.deb; do
      dpkg-deb -x "$package" "$root" && rm "$package"
    done
    sed -i "s|=\"\\?/usr/lib/erlang\"\\?\$|=$root/usr/lib/erlang|" "$root/usr/lib/erlang/bin/erl"
    touch "$root/.complete"
  fi
  rabbitmq_sbin=$(dirname "$root"/usr/lib/rabbitmq/lib/*/sbin/rabbitmq-server)
  rabbitmq_path=$root/usr/lib/erlang/bin:$(dirname "$root"/usr/lib/erlang/erts-*/bin/epmd):$PATH
}

rabbitmq_configure() {
  local home=$state/rabbitmq tls=$state/tls
  local loopback='-kernel inet_dist_use_interface {127,0,0,1} -start_epmd false'
  echo '[rabbitmq_management,rabbitmq_shovel,rabbitmq_shovel_management].' >"$home/plugins"
  cat >"$home/rabbitmq.conf" <<CONF
listeners.tcp.1 = 127.0.0.1:$((rabbitmq_port + 2))
listeners.ssl.1 = 127.0.0.1:$((rabbitmq_port + 3))
ssl_options.cacertfile = $tls/ca.pem
ssl_options.certfile = $tls/server.pem
ssl_options.keyfile = $tls/server.key
ssl_options.verify = verify_peer
ssl_options.fail_if_no_peer_cert = true
management.tcp.ip = 127.0.0.1
management.tcp.port = $((rabbitmq_port + 4))
management.ssl.ip = 127.0.0.1
management.ssl.port = $((rabbitmq_port + 5))
management.ssl.cacertfile = $tls/ca.pem
management.ssl.certfile = $tls/server.pem
management.ssl.keyfile = $tls/server.key
distribution.listener.interface = 127.0.0.1
default_user = $rabbitmq_user
default_pass = $rabbitmq_password
CONF
  {
    echo '#!/usr/bin/env bash'
    printf 'export %s=%q\n' PATH "$rabbitmq_sbin:$rabbitmq_path" HOME "$home" LANG C.UTF-8 \
      ERL_EPMD_ADDRESS 127.0.0.1 ERL_EPMD_PORT "$rabbitmq_port" \
      RABBITMQ_NODENAME dlqctl@localhost RABBITMQ_DIST_PORT $((rabbitmq_port + 1)) \
      RABBITMQ_CTL_DIST_PORT_MIN $((rabbitmq_port + 6)) \
      RABBITMQ_CTL_DIST_PORT_MAX $((rabbitmq_port + 15)) \
      RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS "$loopback" RABBITMQ_CTL_ERL_ARGS "$loopback" \
      RABBITMQ_SCHEDULER_BIND_TYPE u RABBITMQ_CONF_ENV_FILE "$home/none" \
      RABBITMQ_ADVANCED_CONFIG_FILE "$home/none.config" RABBITMQ_CONFIG_FILE "$home/rabbitmq.conf" \
      RABBITMQ_ENABLED_PLUGINS_FILE "$home/plugins" RABBITMQ_MNESIA_BASE "$home/data" \
      RABBITMQ_LOG_BASE "$home/log"
    printf 'cd %q && exec "$@"\n' "$home"
  } >"$home/run"
  printf '#!/usr/bin/env bash\nexec %q rabbitmqctl -q "$@"\n' "$home/run" >"$home/ctl"
  chmod +x "$home/run" "$home/ctl"
}

rabbitmq_up() {
  local run=$state/rabbitmq/run
  rabbitmq_install
  need_certificates
  rabbitmq_configure
  start rabbitmq epmd "$run" epmd
  await rabbitmq epmd listening "$rabbitmq_port"
  start rabbitmq server "$run" rabbitmq-server
  await rabbitmq server listening $((rabbitmq_port + 4))
  await rabbitmq server listening $((rabbitmq_port + 2))
  await rabbitmq server listening $((rabbitmq_port + 3))
}

rabbitmq_env() {
  local login=$rabbitmq_user:$rabbitmq_password
  printf 'export %s=%q\n' \
    DLQCTL_TEST_RABBITMQ "amqp://$login@127.0.0.1:$((rabbitmq_port + 2))" \
    DLQCTL_TEST_RABBITMQ_TLS "amqps://$login@127.0.0.1:$((rabbitmq_port + 3))" \
    DLQCTL_TEST_RABBITMQ_MANAGEMENT "http://127.0.0.1:$((rabbitmq_port + 4))" \
    DLQCTL_TEST_RABBITMQ_MANAGEMENT_TLS "https://127.0.0.1:$((rabbitmq_port + 5))" \
    DLQCTL_TEST_RABBITMQ_CTL "$state/rabbitmq/ctl"
}
