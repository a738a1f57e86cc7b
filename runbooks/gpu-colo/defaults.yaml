# Every value that the phases read. Override them in site.yaml. null means "not given".
# The GPU profile fills in `gpu`, `fabric.rate`, `rdma.min_bandwidth` and, except for A100, `nccl.cluster_busbw`.

ssh_config: null # an OpenSSH configuration file; else your own
sudo: true # Slurm's administration, the InfiniBand tools, dmesg and lspci need root

scheduler: slurm # or kubernetes. Settings that only the other has are without effect
clusters: # how each login host reaches its Kubernetes cluster
  cloud: &cluster
    scheduler: ${{ vars.scheduler }}
    context: null # kubectl's; its current one is never used
    kubeconfig: null # else kubectl's own
    kubectl: null # the program, such as [k3s, kubectl]
    namespaces: null # where jobs are looked for; else in all
    claims: null # the folder in which that host sees each claim, such as {checkpoints: /fsx}
    kinds: ${{ vars.job_kinds }}
  colo: *cluster
job_kinds: null # your own kinds of Kubernetes job, and changes to the shipped ones
kubernetes:
  device_plugin: null # see `migrate steps kubernetes.ready`

jobs: [] # see site.yaml
datasets: []
as_owners: false # the copies, and the jobs that have a `script`, then belong to the SSH account
require_logs: false # a log that shows too little to judge the job by is then only a warning
mapping: {} # see `migrate steps scheduler.submit`
trainers: null # your own trainers' profiles, and changes to the shipped ones

# What an entry of `jobs` may set, and what a job gets otherwise. Where several pick a job, the first that has a key counts.
job_defaults:
  # Which running jobs it picks. Each is one value or a list, and may hold * and ?
  name: null
  id: null
  owner: null
  account: null
  partition: null
  namespace: null # under Kubernetes, where it is also the owner
  kind: null # such as PyTorchJob
  stays: false # true leaves them in the cloud, whatever later entries pick
  # Its checkpoints' folder. Without `from`, that and the trainer are told from the job; without `to`, `mapping` gives it.
  # %u is the job's owner, and %x its name
  from: null
  to: null
  # How it saves: see `migrate steps scheduler.save`. null is what the trainer's profile says.
  trainer: custom
  pattern: "" # matches each checkpoint below `from`; %a is an array task's index
  save: null # signal, periodic or newest
  accept_lost_steps: null # with `save: newest`: a number, or any
  signal: ${{ vars.checkpoint.signal }}
  after: null # goes_on, waits, quits or requeues
  run_rest_of_script: false # true lets a trainer quit although its batch script then removes files
  continue_signal: null
  deliver: ${{ vars.checkpoint.deliver }}
  processes: null
  deaf_ranks: null
  save_time: ${{ vars.cutover.save_time }} # under Kubernetes: its pods' grace period must cover that
  passes_signal: false # its owner's word that the shell in its container hands SIGTERM on
  repeat_completed: false # true accepts that a Job's finished completions run again
  wait: ${{ vars.checkpoint.wait }}
  settle: ${{ vars.checkpoint.settle }}
  # What its checkpoint must be: see `migrate steps checkpoint.verify`
  require: ${{ vars.checkpoint.require }}
  keys: ${{ vars.checkpoint.keys }}
  ranks: null
  filesystems: ${{ vars.checkpoint.filesystems }}
  scratch: ${{ vars.checkpoint.scratch }}
  # How it is copied; an entry of `datasets` may set these too
  extra: ${{ vars.copy.extra }}
  copy_options: ${{ vars.copy.options }}
  copy_exclude: [] # rsync's patterns
  keep_owners: false # for a folder with many people's files; needs copy.as_owners, for its sudo
  user: null # its account in the colocation, where that is not its owner's
  # How it is submitted: see `migrate steps scheduler.submit`
  mapping: ${{ vars.mapping }}
  options: null # for sbatch
  arguments: null # in place of its own
  environment: null
  workdir: null
  script: null # a batch script in the colocation, in place of its own script and options
  patch: null # a merge patch for its manifest
  ignore: null # what preflight need not find there
  safe_to_rehearse: false # its owner's word, where the script does not show that: see `migrate steps scheduler.trial`
  start_wait: 30m # until it has logged its first steps: there, or here after a rollback
  # How its log is judged: see `migrate steps workload.resumed`
  log: null # in the cloud, where it logs its steps to a file that the scheduler does not know
  new_log: null # the same in the colocation
  log_pattern: ${{ vars.checkpoint.log_pattern }}
  warmup: 2
  min_steps: 5
  loss_within: 10%
  step_time_within: null # null measures it without judging it
  transport: rdma # the least that NCCL may use, where the log shows it; or gdrdma, or any
  batches_per_step: null # Lightning's accumulate_grad_batches
  batches_per_epoch: null

# Queued jobs that wait for one of `jobs` come along with it. These are the others: phase 6 moves those that are
# still queued then. Each criterion is one value or a list, and null takes all.
queued:
  move: false
  name: null
  id: null
  owner: null
  account: null
  partition: null
  namespace: null
  kind: null
  ignore: null
  options: null # for sbatch
  environment: null
  patch: null
  repeat_completed: false

window: {start: null, end: null} # when jobs may be stopped and started, such as 2027-03-06T22:00:00Z
downtime_budget: null # for each job, such as 30m

waves: null # see site.yaml. Without them, all jobs move at once
wave_defaults: # what a wave may set, and what it gets otherwise
  name: null
  nodes: gpu # those that it adds. A wave that names none has no `commission`, and comes after all that do
  jobs: null # names, or rules such as {owner: ana}; null takes all of `jobs` that still run in the cloud
  window: ${{ vars.window }}

cutover:
  unattended: false # true: people approve at preflight, and nobody is waited for while jobs are stopped
  parallel: 64 # jobs at a time
  leave_behind: 99% # of a wave's jobs may fail and go back to the cloud while the others move on: all but one
  next_wave_after: phase5 # what a wave must have passed before the next one's preflight; or phase4
  preflight_max_age: 12h # after which phase 3 has the jobs found again
  save_time: 1m # for the forecast: what the slowest job takes to save
  start_time: 2m # and to start, unless a rehearsal has measured that

# How much worse than the cloud's baseline a result may be.
tolerance: {warn: 5%, block: 10%}
# How many times faster than the cloud the new nodes must be, such as 1.8. The tolerance then counts from there.
speedup: {workload: null, nccl: null}

# To import a baseline in place of running it, name the saved files and set `host: local`.
baseline:
  host: cloud_login
  gpus_per_node: ${{ vars.nccl.ranks_per_node }} # in the cloud
  gpus: null # on which the two are compared; else the most that the cloud and every wave have
  survey: true # false when the cloud's GPU nodes cannot be reached over SSH
  nccl_log: null # all_reduce_perf's output
  nccl_transport: gdrdma # `any` for a log without NCCL_DEBUG=INFO lines
  gid_index: null # as under `roce`, for a cloud with RoCE
  dscp: null
  workload_nodes: ${{ vars.workload.nodes }} # set it where the two sides have different GPUs per node
  workload_log: null
  gpu_samples: null # see `migrate steps workload.benchmark`

workload:
  cloud_script: null # under Slurm: a batch script on each login host
  script: null
  cloud_manifest: null # under Kubernetes: a file in this folder
  manifest: null
  nodes: null # how many nodes it runs on, on both sides; else as `baseline.gpus` says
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
  cloud_manifest: null # under Kubernetes: a file in this folder, such as kubernetes/allreduce.yaml
  manifest: null
  size: 8 GiB
  ranks_per_node: ${{ vars.gpu.gpus }} # GPUs in each of the colocation's nodes
  cloud_options: [] # for srun
  options: []
  cloud_env: {} # variables for every rank, such as {NCCL_IB_HCA: "=mlx5_0,mlx5_3"}
  env: {}
  transport: gdrdma # the least that NCCL may use; or rdma, or any
  queue_wait: 5m
  as_planned: true # a run without a few excluded nodes compares with a baseline of them all
  cluster_busbw: null # the platform's floor in GB/s; needed where the profile has none

slurm:
  cloud_partitions: null # all of them
  partitions: null
  drain_wait: 10m # without waves: for jobs that do not move to end
  power_saving: prevent # keeps an autoscaler from taking the nodes that a rollback needs, under Kubernetes too; or accept

checkpoint: # for the jobs that do not set their own
  signal: null # the trainer's; USR1 for custom
  deliver: handlers # see `migrate steps slurm.checkpoint`
  wait: 30m
  settle: 15s
  cloud_hosts: cloud_login # who reads and hashes them; `cloud` shares the work among all nodes
  require: null # the trainer's; [model, optimizer, schedule, step] for custom
  keys: null
  filesystems: null # the types that count as durable, such as [lustre, nfs4]
  scratch: null
  log_pattern: null # as workload.pattern, for the jobs that move

copy:
  datasets: false # whether to copy `datasets`
  early: false # whether `seed` already copies the checkpoints so far
  as_owners: ${{ vars.as_owners }} # needs rsync 3.2 in the cloud; false for rclone
  movers: null # the cloud's hosts that share the work; else its login host alone
  movers_by: ssh # or slurm, where those admit only jobs
  slurm_options: [] # for srun
  streams: 1 # on each mover
  bandwidth: null # a cap on each copy, such as 40 Gb/s
  target: login # the colocation's hosts that receive
  tool: rsync # or rclone, with `remote`
  remote: null
  address: null # how the cloud's login host reaches the colocation's; else by the inventory
  options: []
  groups: null # those that are another in the colocation, such as {research: ml}
  records: null # a folder for hashes and manifests on each side; else the account's home has them
  reread: false # whether to hash again what an earlier pass has, and has not changed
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
  services: null # systemd units that every node must run, such as [slurmd, munge]

fabric:
  type: infiniband
  rate: null # of each adapter, and of the plan's cables that give none
  devices_variable: rdma_devices # in the inventory, for hosts whose adapters have other names than `devices`
  plan: cables.csv
  allow_extra: false # whether links that the plan lacks only warn
  allow_unproven: false # true takes a plan that was drawn from the fabric, once someone signs it off in phase 2
  hosts: sm # who looks at the fabric. Where a switch or UFM is the subnet manager, any cabled host with infiniband-diags
  port: null # their port on this fabric, such as mlx5_4, where they are on several
  cabled: ${{ vars.fabric.hosts }} # the hosts whose cables must be in place in phase 2
  standbys: 1 # standby subnet managers; null for none, and for a UFM pair
  manager_interval: 2s
  counter_interval: 5m
  counter_limits: null # see `migrate steps ib.counters`, or roce.counters

roce:
  hosts: gpu # those that are up by phase 2
  priority: 3
  dscp: 26 # of the lossless class, in which perftest and NCCL then send
  gid_index: null # such as 3; else the tools choose
  mtu: null # of the adapters' interfaces, which every path must then carry
  ecn: true # false for a driver that does not show DCQCN in sysfs
  switches: null # a selector of switches that offer a Linux shell
  switch_ports: null

storage:
  test_size: 8 GiB # for each of fio's jobs
  test_jobs: 4
  direct: true
  batch: null # how many nodes are measured at a time; else all
  read_only_mounts: null
  read_at_least: 1 GB/s # from each node, with all of them reading
  write_at_least: 500 MB/s

versions:
  manifest: null # such as {driver: 580.105.08}; what is left out goes by the majority
  components: null # see `migrate steps host.versions`
  cloud_manifest: null
  cloud_components: [driver, cuda, kernel]

gpu: # any parameter of `migrate steps gpu.health`
  gpus: null
  pcie_generation: null
  max_temperature: null
  nvlink_domain: null
  launcher: null
  profile: null
  model: null
  nvlinks: null
  nvlink_speed: null
  pcie_width: null
  max_memory_temperature: null
  min_power_limit: null
  fabric_manager: null
  imex: null
  max_corrected_errors: null
  max_remapped_rows: null
  xid_window: null
  warn_xids: null
  skip: null

rack_variable: rack # in the inventory

diagnostics:
  level: 2 # of dcgmi diag
  may_skip: null # see `migrate steps gpu.diagnostics`
  timeout: 3h

gpudirect:
  skip: null # see `migrate steps gpu.direct`
  max_distance: null # else as far as NCCL allows
  pcie_generation: ${{ vars.gpu.pcie_generation }}

burn_in: # see `migrate steps gpu.burn_in`
  duration: null # such as 4h; null leaves it out
  tool: dcgm # or gpu-burn, nccl
  program: null
  arguments: null
  env: {}
  sample_every: 10s
  max_throttled: 1%
  max_temperature: ${{ vars.gpu.max_temperature }}
  hot_by: 8 C
  tolerance: 7%
  max_link_errors: 0
  warn_xids: null
  skip: null

quarantine:
  min_nodes: 1 # the fewest of its nodes that a wave goes on with: a number, or such as 90%

rdma:
  duration: 5s
  queue_pairs: 8
  pairing: halves # or neighbours
  port: 18515
  gpus: null # the GPU whose memory each of `fabric.devices` uses; else host memory
  dmabuf: false

monitoring:
  label: instance # the label that names a series' host
  # Where Prometheus asks who calls. The files are on the login host: see `migrate steps prometheus.query`
  token_file: null
  user: null
  password_file: null
  headers: null # such as {X-Scope-OrgID: gpu}
  ca_file: null
  cert_file: null
  key_file: null

services: [] # see site.yaml
services_sudo: ${{ vars.sudo }} # for their routers; HAProxy's socket is usually root's

# What an entry of `services` may set, and what it gets otherwise: see `migrate steps traffic.shift`.
service_defaults:
  name: null
  # Its Deployment, if phase 6 is to copy that from the cloud first: see `migrate steps kubernetes.deploy`
  deployment: null # NAMESPACE/NAME
  mapping: ${{ vars.mapping }}
  environment: null
  replicas: null # else as many as in the cloud
  start_wait: 30m
  # Its router: one of `backend`, `route` and the two commands
  backend: null # of HAProxy
  balancers: null # the hosts that run HAProxy; else the login host
  sockets: null # else /run/haproxy/admin.sock
  lasting: true # false where a state file, and not HAProxy's own file, keeps the weights over a reload
  route: null # an HTTPRoute, as NAMESPACE/NAME
  context: ${{ vars.clusters.colo.context }} # the route's cluster, as the login host reaches it
  kubeconfig: ${{ vars.clusters.colo.kubeconfig }}
  get_command: null # prints the colocation's percentage
  set_command: null # gives the colocation $PERCENT
  old: cloud* # the cloud's servers or backends
  new: colo*
  apply_wait: 1m
  # Its stages, and what each must show
  stages: [1, 10, 50, 100]
  soak: 10m
  check_every: 1m
  min_requests: 100
  errors_within: 0.5% # above the cloud's rate
  max_errors: 5%
  latency_within: 20%
  latency_slack: 5ms
  # PromQL with $side and $window. Behind HAProxy, null takes HAProxy's own metrics
  requests: null
  errors: null
  latency: null
  old_label: cloud
  new_label: colo

acceptance:
  max_age: 15m # phase 5 passes only this soon after it last saw the resumed jobs alive
  may_have_ended: null # the colocation's ids of resumed jobs that are no longer wanted

# Commands; the first two run on the login host, the third on the cloud's. While one is empty, its step is work for a person.
handover:
  route_traffic: ""
  route_traffic_back: "" # what a rollback runs
  release_cloud: ""
  soak: 7d # between routing the traffic and releasing the cloud
  may_have_ended: null # the colocation's ids of moved jobs that are no longer wanted
  abandon: null # the cloud's ids of jobs that have not moved, and may be lost with it
