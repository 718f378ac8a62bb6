# shellcheck shell=bash
# For scripts that need brokers. Source it from the repository's root.

started_brokers=()

# with_brokers NAME...: starts those that are not up, exports their addresses, and stops what it
# started when the script ends.
with_brokers() {
  local name exports
  trap stop_started_brokers EXIT
  for name in "$@"; do
    scripts/brokers status "$name" || started_brokers+=("$name")
  done
  scripts/brokers up "$@"
  exports=$(scripts/brokers env "$@")
  eval "$exports"
}

stop_started_brokers() {
  [ ${#started_brokers[@]} -eq 0 ] || scripts/brokers down "${started_brokers[@]}"
  started_brokers=()
}
