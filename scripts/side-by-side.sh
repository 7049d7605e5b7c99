# shellcheck shell=bash
# Runs two commands at once, and fails if either does. The second one's output follows the first one's.
side_by_side() {
  local log status=0
  log=$(mktemp)
  bash -c "$2" >"$log" 2>&1 &
  bash -c "$1" || status=$?
  wait $! || status=$?
  cat "$log"
  rm "$log"
  return "$status"
}
