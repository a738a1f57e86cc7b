# HGX or DGX H200 with eight NDR adapters. Edit it to match your hardware.
# The sources are listed under "Profiles" in docs/steps/gpu.md. None of these values was measured by this project.

gpu:  # read by gpu.health
  gpus: 8
  model: H200
  nvlinks: 18  # as the H100
  nvlink_speed: 25 GB/s  # as the H100
  pcie_width: 16
  pcie_generation: 5  # as the H100
  min_power_limit: 700 W  # as the H100
  max_temperature: 85 C  # as the H100
  max_memory_temperature: 95 C  # a starting point: the A100 value
  fabric_manager: true
  nvlink_domain: host

fabric:
  rate: 400 Gb/s  # as the H100

rdma:
  min_bandwidth: 360 Gb/s  # 90% of the rate

nccl:  # all_reduce_perf's bus bandwidth
  cluster_busbw: 300 GB/s  # as the H100
