# This site's values. They are examples until you replace them. defaults.yaml explains these and all the others.
name: gpu-colo
title: GPU cluster from cloud to colocation

# For Kubernetes, see docs/kubernetes.md.
# scheduler: kubernetes
# clusters:
#   cloud: {context: eks, claims: {checkpoints: /fsx}}
#   colo: {context: colo, claims: {checkpoints: /data}}

# The running jobs that move. They are found on the day, and submitted again with their own batch scripts and options.
# `job_defaults` lists all else that an entry may set.
jobs:
  - name: pretrain # in Slurm
    trainer: megatron # or nemo, huggingface, lightning, deepspeed, torchtitan, periodic, custom
    from: /fsx/pretrain/checkpoints # its checkpoints' folder in the cloud
    to: /data/pretrain/checkpoints # and in the colocation
  # - account: vision # all its jobs; each one's trainer and folder are told from its command line
  # - {name: "sweep-*", trainer: lightning, from: /fsx/%u/%x} # %u is a job's owner, and %x its name

# Each wave has the nodes that it adds, its choice of those jobs, and its window. The other jobs train on meanwhile.
# Without waves all move at once, and any job that does not move must have ended by then.
# waves:
#   - {name: pilot, nodes: "gpu[01-02]", jobs: {owner: ana}, window: {start: 2027-03-06T22:00Z, end: 2027-03-07T02:00Z}}
#   - {name: rest, nodes: "gpu[03-04]"}

# With true, people approve at preflight, and nobody is waited for while jobs are stopped.
cutover: {unattended: false}

# Copy each folder and submit each job as its owner, through sudo.
as_owners: true

# Block unless each job's log shows its steps, before the move and after it.
require_logs: true

# What has another name in the colocation. Also: partitions, accounts, qos, users, text.
mapping:
  paths: {/fsx: /data}

# Folders that do not change. They are copied, and compared byte for byte, before production stops.
datasets:
  - {name: corpus, from: /fsx/corpus, to: /data/corpus}
copy: {datasets: true, early: true}

# The job by which the new cluster is accepted. It must end by itself, after 30 logged steps or more.
workload:
  model: my-model
  input: corpus, global batch 1024, sequence length 4096
  cloud_script: /fsx/benchmark/benchmark.sbatch
  script: /data/benchmark/benchmark.sbatch

# Each rack that inventory.ini names, from the facility's contract. Phase 1 is blocked while a figure is TBD.
facility:
  racks:
    r1:
      feeds: {A: TBD, B: TBD} # each as 43 kW, or {volts: 415, amps: 60, phases: 3}, or a list of circuits
      cooling: TBD # 45 kW
      other_load: TBD # switches and storage: 1.5 kW

fabric:
  type: infiniband # or roce
  devices: [mlx5_0, mlx5_1, mlx5_2, mlx5_3, mlx5_4, mlx5_5, mlx5_6, mlx5_7] # the compute adapters, one for each rail

# Load on all of a wave's nodes at once.
burn_in: {duration: 4h}
quarantine: {min_nodes: 75%}

storage:
  mounts: [/data]
  directory: /data

monitoring:
  url: http://localhost:9090 # Prometheus, as the login host reaches it

# Services whose requests phase 6 moves in stages. Prometheus judges each stage, and a miss shifts them back.
# `service_defaults` lists all else that an entry may set.
# services:
#   - {name: chat, backend: chat, balancers: "lb[1-2]"} # HAProxy's backend, with servers named cloud* and colo*
