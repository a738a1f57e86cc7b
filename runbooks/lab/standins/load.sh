# shellcheck shell=sh disable=SC2034
# The simulated load that gpu_burn and dcgmi put on a host, and that nvidia-smi shows. Its time passes by samples, so a
# slow machine sees the same course as a fast one.
# fault: late-throttle  simulated GPU 3 of these hosts overheats and slows down, after five samples under load
# fault: hot-inlet  all simulated GPUs of these hosts run 12 C warmer under load, as in a hot rack
# fault: hot-gpu  simulated GPU 6 of these hosts runs 12 C warmer under load
# fault: straggler  simulated GPU 2 of these hosts is 15% slower under load, and reports nothing wrong
# fault: nvlink-errors  link 4 of simulated GPU 2 of these hosts counts CRC errors under load
# fault: endless-load  the simulated load on these hosts goes on until this is healed

# One line for each sample; it is there while the load runs.
samples=$LAB/run/shared/load-$LAB_NODE

count_samples() {
  sampled=0
  if [ -f "$samples" ]; then while read -r _; do sampled=$((sampled + 1)); done <"$samples"; fi
}

# await_samples COUNT: gives up after two minutes, since nothing samples a load that was started by hand.
await_samples() {
  polls=0
  while count_samples && [ "$sampled" -lt "$1" ] && [ $((polls += 1)) -le 600 ]; do sleep 0.2; done
}

# apply_load SECONDS
apply_load() {
  trap 'rm -f "$samples"' EXIT
  trap 'exit 143' INT TERM
  : >"$samples"
  await_samples 1
  sleep "$1"
  while has_fault endless-load; do sleep 0.2; done
  count_samples
  await_samples $((sampled < 10 ? 12 : sampled + 2))
}

# speed_of GPU: in Gflop/s, once it has warmed up.
speed_of() {
  speed=$((49000 + 50 * $1))
  if [ "$1" = 2 ] && has_fault straggler; then speed=41650; fi
  if [ "$1" = 3 ] && has_fault late-throttle; then speed=27500; fi
}
