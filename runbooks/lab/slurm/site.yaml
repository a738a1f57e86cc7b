# The lab's site values. GPUs, NCCL and RDMA bandwidth are simulated; waits and sizes are cut to seconds.
name: lab-move
title: Cloud to colocation in the lab (GPUs simulated)
ssh_config: "@LAB@/ssh_config"

jobs:
  - name: tiny-model
    trainer: custom
    from: "@LAB@/storage/cloud/home/ana/checkpoints"
    to: "@LAB@/storage/colo/home/ana/checkpoints"

as_owners: @AS_OWNERS@
require_logs: true
mapping:
  paths: {"@LAB@/storage/cloud": "@LAB@/storage/colo"}

datasets:
  - {name: dataset, from: "@LAB@/storage/cloud/dataset", to: "@LAB@/storage/colo/dataset"}
copy: {datasets: true, early: true}

workload:
  model: tiny-model (simulated GPU)
  input: seeded random batches of 32
  cloud_script: "@LAB@/storage/cloud/train.sh"
  script: "@LAB@/storage/colo/train.sh"
  arguments: [--steps, "12"]
  warmup: 2
  min_steps: 10
  sample_every: 1s

facility:
  racks:
    r1: {feeds: {A: 50 kW, B: 50 kW}, cooling: 40 kW, other_load: 1.5 kW}

fabric:
  devices: [@DEVICES@]
  rate: 200
  standbys: null
  cabled: sm,gpu
  manager_interval: 1s
  counter_interval: 1s
rdma: {min_bandwidth: 180, duration: 1s}
nccl: {cluster_busbw: 150, ranks_per_node: 1}
diagnostics: {level: 1}
management: {clock: controller}
circuit: {listen: @LOGIN@, port: @IPERF_PORT@, at_least: 10 Mb/s, duration: 1s, streams: 1}

storage:
  directory: "@LAB@/storage/colo"
  mounts: [/]
  test_size: 4 MiB
  test_jobs: 1
  direct: false
  read_at_least: 100 kB/s
  write_at_least: 100 kB/s

# The lab's folder stands in for shared storage, wherever it is.
checkpoint: {filesystems: ["@FILESYSTEM@"], scratch: [], wait: 2m, settle: 500ms}

monitoring: {url: "http://@PROMETHEUS@"}
handover: {soak: 1s}
