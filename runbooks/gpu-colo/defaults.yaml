# Every value that the phases read. Override them in site.yaml. null means "not given".
# The GPU profile adds `gpu`, `fabric.rate`, `rdma.min_bandwidth` and, except for A100, `nccl.cluster_busbw`.

ssh_config: null # an OpenSSH configuration file; else your own
sudo: true # Slurm's administration, the InfiniBand tools, dmesg and lspci need root

jobs: [] # see site.yaml
datasets: []

window: {start: null, end: null} # when phases 3 to 5 may change anything, such as 2027-03-06T22:00:00Z
downtime_budget: null # such as 6h

# How much worse than the cloud's baseline a result may be.
tolerance: {warn: 5%, block: 10%}

# To import a baseline in place of running it, name the saved files and set `host: local`.
baseline:
  host: cloud_login
  survey: true # false when the cloud's GPU nodes cannot be reached over SSH
  nccl_log: null # all_reduce_perf's output
  nccl_transport: gdrdma # `any` for a log without NCCL_DEBUG=INFO lines
  workload_log: null
  gpu_samples: null # see `migrate steps workload.benchmark`

workload:
  arguments: []
  cloud_options: [] # for sbatch
  options: []
  warmup: 10 # logged steps
  min_steps: 20
  pattern: null # for logs that are not Megatron's, NeMo's or torchtitan's; groups: step, duration
  unit: s
  sample_every: 5s
  timeout: 2h

nccl:
  program: all_reduce_perf
  size: 8 GiB
  ranks_per_node: 8
  cloud_options: [] # for srun
  options: []
  cluster_busbw: null # the platform's floor in GB/s; needed where the profile has none

slurm:
  cloud_partitions: null # all of them
  partitions: null
  drain_wait: 10m # for jobs that do not move

checkpoint:
  signal: USR1
  deliver: handlers # see `migrate steps slurm.checkpoint`
  wait: 30m
  settle: 15s
  cloud_hosts: cloud_login # who reads and hashes them; `cloud` shares the work among all nodes
  require: [model, optimizer, schedule, step]
  keys: null
  filesystems: null # the types that count as durable, such as [lustre, nfs4]
  scratch: null
  log_pattern: null # as workload.pattern, for the jobs that move

copy:
  datasets: false # whether to copy `datasets`
  early: false # whether phase 2 already copies the checkpoints so far
  tool: rsync # or rclone, with `remote`
  remote: null
  address: null # how the cloud's login host reaches the colocation's; else by the inventory
  options: []
  extra: refuse # for files that only the colocation has, such as checkpoints that a job has since pruned; keep or delete
  timeout: 7d

facility: # the racks themselves are in site.yaml
  derate: 80% # of a circuit's rating, for continuous load
  redundant: true # each rack must survive the loss of one feed
  headroom: 0 kW # to spare in each rack

circuit: # between the two login hosts, with iperf3
  test: true
  listen: null # the address that the server binds; else all of them
  port: 5201
  streams: 8
  duration: 10s
  at_least: 9 Gb/s

management:
  clock: ntp
  resolve: null # names that every node must resolve
  peers: null # HOST or HOST:PORT that every node must reach

fabric:
  type: infiniband
  plan: cables.csv
  cabled: sm # the hosts whose cables must be in place in phase 2
  standbys: 1 # standby subnet managers; null for none
  manager_interval: 2s
  counter_interval: 5m

roce:
  priority: 3
  dscp: 26
  mtu: null
  switches: null # a selector of switches that offer a Linux shell
  switch_ports: null

storage:
  test_size: 8 GiB # for each of fio's jobs
  test_jobs: 4
  direct: true
  read_at_least: 1 GB/s # from each node, with all of them reading
  write_at_least: 500 MB/s

versions:
  manifest: null # such as {driver: 580.105.08}; what is left out goes by the majority

diagnostics:
  level: 2 # of dcgmi diag

rdma:
  duration: 5s

monitoring:
  label: instance # the label that names a series' host

# Commands; the first two run on the login host, the third on the cloud's. While one is empty, its step is work for a person.
handover:
  route_traffic: ""
  route_traffic_back: "" # what a rollback runs
  release_cloud: ""
  soak: 7d # between routing the traffic and releasing the cloud
