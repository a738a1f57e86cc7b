# HGX or DGX B200 with eight NDR adapters. Edit it to match your hardware.
# The sources are listed under "Profiles" in docs/steps/gpu.md. None of these values was measured by this project.

gpu:  # read by gpu.health
  gpus: 8
  model: B200
  nvlinks: 18  # Vultr
  nvlink_speed: 50 GB/s  # Vultr: 1.8 TB/s both ways, over 18 links
  pcie_width: 16
  pcie_generation: 5  # a starting point: the H100 value
  min_power_limit: 1000 W  # Vultr
  max_temperature: 85 C  # a starting point: the A100 value
  max_memory_temperature: 95 C  # a starting point: the A100 value
  fabric_manager: true
  nvlink_domain: host

fabric:
  rate: 400 Gb/s  # gpud

rdma:
  min_bandwidth: 360 Gb/s  # 90% of the rate

nccl:  # all_reduce_perf's bus bandwidth
  cluster_busbw: 300 GB/s  # a starting point: the H100 value, at the same rate
