#!/bin/sh
# A simulated all_reduce_perf: one rank of a job under the lab's srun or mpirun. No data moves. It prints what the real
# program and NCCL_DEBUG=INFO print, with bandwidths from a formula. The slowest host sets the pace for all.
#
# fault: nccl-socket  NCCL on these hosts finds no RDMA device and falls back to TCP
# fault: nccl-no-gdrdma  NCCL on these hosts lacks GPUDirect RDMA, at almost full speed
# fault: nccl-wrong-values  an all-reduce with any of these hosts computes wrong values
# fault: nccl-slow-7  an all-reduce with any of these hosts is 7% slower
# fault: nccl-slow-12  an all-reduce with any of these hosts is 12% slower
# fault: nccl-slow-40  an all-reduce with any of these hosts is 40% slower
set -eu
# shellcheck source=roce_host.sh
. "$LAB/lab/standins/roce_host.sh"

first=32M last=32M factor=2 gpus=1 iterations=20
while getopts b:e:f:g:c:n:w: option; do
  case $option in
    b) first=$OPTARG ;;
    e) last=$OPTARG ;;
    f) factor=$OPTARG ;;
    g) gpus=$OPTARG ;;
    n) iterations=$OPTARG ;;
    c | w) ;;
    *) exit 1 ;;
  esac
done

node=${SLURMD_NODENAME:-$LAB_NODE}
rank=${SLURM_PROCID:-${OMPI_COMM_WORLD_RANK:-0}}
tasks=${SLURM_NTASKS:-${OMPI_COMM_WORLD_SIZE:-1}}
node_count=${SLURM_STEP_NUM_NODES:-${LAB_MPI_HOST_COUNT:-1}}
per_node=$((tasks / node_count))

# has_fault NAME HOST. No grep, because a hundred ranks start at once.
has_fault() {
  [ -f "$LAB/faults/$1" ] || return 1
  while read -r listed; do
    [ "$listed" != "$2" ] || return 0
  done <"$LAB/faults/$1"
  return 1
}

print_debug_lines() {
  [ "${NCCL_DEBUG:-}" = INFO ] || return 0
  device=$((rank % per_node))
  origin="$node:$$:$$ [$device] NCCL INFO"
  network=IB
  route=IB/$((device % LAB_RAILS))
  has_fault nccl-no-gdrdma "$node" || route=$route/GDRDMA
  if has_fault nccl-socket "$node"; then
    network=Socket route=Socket/0
    echo "$origin NET/IB : No device found."
  fi
  echo "$origin Using network $network"
  if [ "$node_count" -eq 1 ]; then
    echo "$origin Channel 00/0 : ${rank}[$device] -> $(((rank + 1) % tasks))[0] via P2P/CUMEM"
    return
  fi
  echo "$origin Channel 00/0 : $(((rank + tasks - per_node) % tasks))[$device] -> ${rank}[$device] [receive] via NET/$route"
  echo "$origin Channel 00/0 : ${rank}[$device] -> $(((rank + per_node) % tasks))[$device] [send] via NET/$route"
}

print_debug_lines
if ! roce_reaches "$node" "${NCCL_IB_GID_INDEX:-}"; then
  echo "$node:$$:$$ [0] transport/net_ib.cc:839 NCCL WARN NET/IB : Got completion with error 12, opcode 0 (simulated)"
  echo "$node: Test NCCL failure common.cu:730 'unhandled system error'"
  exit 3
fi
if [ $((rank % per_node)) -eq 0 ]; then roce_send "$node" mlx5_0 "${NCCL_IB_TC:-0}"; fi
[ "$rank" -eq 0 ] || exit 0

hosts=${LAB_MPI_HOSTS:-$node}
[ -z "${SLURM_STEP_NODELIST:-}" ] || hosts=$(scontrol show hostnames "$SLURM_STEP_NODELIST" | tr '\n' ' ')
loss=0 wrong=0
for host in $hosts; do
  for penalty in nccl-no-gdrdma=2 nccl-slow-7=7 nccl-slow-12=12 nccl-slow-40=40 nccl-socket=98; do
    if has_fault "${penalty%=*}" "$host" && [ "${penalty#*=}" -gt "$loss" ]; then loss=${penalty#*=}; fi
  done
  if has_fault nccl-wrong-values "$host"; then wrong=64; fi
done

awk -v hosts="$hosts" -v per_node="$((per_node * gpus))" -v gpus="$gpus" -v factor="$factor" -v loss="$loss" \
  -v first="$(numfmt --from=iec "$first")" -v last="$(numfmt --from=iec "$last")" -v iterations="$iterations" \
  -v wrong="$wrong" -v pid="$$" '
BEGIN {
  ranks = split(hosts, names, " ") * per_node
  print "# Simulated by the lab: no GPU took part, and the figures come from a formula."
  print "# Collective test starting: all_reduce_perf"
  printf "# nThread 1 nGpus %d minBytes %.0f maxBytes %.0f step: %d(factor) warmup iters: 5 iters: %d validation: 1\n",
    gpus, first, last, factor, iterations
  print "#\n# Using devices"
  for (rank = 0; rank < ranks; rank++)
    printf "#  Rank %2d Group  0 Pid %6d on %10s device %2d [0000:%02x:00] Simulated GPU\n",
      rank, pid + rank, names[int(rank / per_node) + 1], rank % per_node, 16 * (rank % per_node + 1)
  half = "     time   algbw   busbw  #wrong"
  print "#\n#       size         count      type   redop    root" half half
  for (size = first; size <= last && size > 0 && factor > 1; size *= factor) {
    busbw = 185 * size / (size + 2 ^ 24) * (100 - loss) / 100
    algbw = ranks > 1 ? busbw * ranks / (2 * (ranks - 1)) : busbw
    half = sprintf("  %7.1f  %6.2f  %6.2f  %6d", size / algbw / 1000, algbw, busbw, wrong)
    printf "%12.0f  %12.0f     float     sum      -1%s%s\n", size, size / 4, half, half
    sum += busbw
    rows++
  }
  printf "# Out of bounds values : %d %s\n", 2 * rows * (wrong > 0), wrong ? "FAILED" : "OK"
  printf "# Avg bus bandwidth    : %g\n#\n# Collective test concluded: all_reduce_perf\n", rows ? sum / rows : 0
  exit wrong > 0
}'
