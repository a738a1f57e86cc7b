# Every value that the phases read. Override them in site.yaml. null means "not given".
# The GPU profile fills in `gpu` and `fabric.rate`.

name: gpu-patch # keep it from month to month: the hosts remember under it what has run
title: Monthly driver and firmware upgrade
ssh_config: null # an OpenSSH configuration file; else your own
sudo: true # Slurm's administration, the patch, the reboot, the InfiniBand tools and dmesg need root

patch:
  command: null # required: bash text, run once on each node. The first command that fails ends it
  timeout: 2h
  reboot: systemctl reboot # or a power cycle, for firmware that needs one
  reboot_timeout: 30m # until SSH answers again

# What each node must run after its reboot: a version, a prefix such as 580.*, or a list of these.
# "*" records the version without judging it. See `migrate steps host.versions`.
versions:
  driver: null # required
  firmware: "*" # of the adapters in `fabric.firmware_of`
  vbios: "*"
  cuda: "*"
  ofed: "*"
  kernel: "*"

roll:
  canary: null # required: one host, node set or group, such as gpu01 or "gpu[01,17]"
  soak: 24h # from the canary's return to its second check
  batch: [2, 10%] # the last size repeats. null begins a node whenever another ends
  at_a_time: 8 # the most nodes under way, whatever the batch
  max_failures: 2 # or such as 5%. After one more, no further node begins

window: {start: null, end: null} # when a node may be changed, such as 2027-03-06T22:00:00Z

slurm:
  host: login # who runs scontrol
  drain_wait: 7d # for a node's jobs to end. After that the node has failed, and the jobs run on
  return_wait: 10m # for Slurm to hear from a proven node

# A node answers SSH before its mounts, links and services are up, so each check gets several tries.
settle: {attempts: 10, delay: 30s}

management:
  clock: ntp
  resolve: null # names that every node must resolve
  peers: null # HOST or HOST:PORT that every node must reach
  services: [slurmd] # systemd units that every node must run

storage:
  mounts: null
  read_only_mounts: null

fabric:
  link_layer: InfiniBand # or Ethernet, for RoCE
  devices: null # required: the compute adapters
  devices_variable: rdma_devices # in the inventory, for hosts whose adapters have other names than `devices`
  rate: null
  mtu: null
  firmware_of: null # the adapters that `versions.firmware` is for; else all of a node's

gpu: # see `migrate steps gpu.health`
  gpus: null
  model: null
  nvlinks: null
  nvlink_speed: null
  pcie_width: null
  pcie_generation: null
  min_power_limit: null
  max_temperature: null
  max_memory_temperature: null
  fabric_manager: null
  nvlink_domain: null
  imex: null
  max_corrected_errors: null
  max_remapped_rows: null
  xid_window: 30d # so all that was logged since the reboot counts, the soak included
  warn_xids: null
  skip: null

diagnostics:
  level: 2 # of dcgmi diag
  may_skip: null # see `migrate steps gpu.diagnostics`
  timeout: 30m

# The profiles set these too. No step here reads them.
rdma: {min_bandwidth: null}
nccl: {cluster_busbw: null}
