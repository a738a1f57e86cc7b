# shellcheck shell=sh
# Until it is stopped: `at TIME`, then one line for each GPU.
LC_ALL=C
export LC_ALL
query() { nvidia-smi "--query-gpu=index,utilization.gpu,$1.active" --format=csv,noheader,nounits; }

reasons=clocks_event_reasons
query "$reasons" >/dev/null 2>&1 || reasons=clocks_throttle_reasons # its name before driver 535
while :; do
  now=$(date +%s.%3N)
  rows=$(query "$reasons")
  printf 'at %s\n%s\n' "$now" "$rows"
  sleep "$INTERVAL"
done
