# HGX or DGX H100 with eight NDR adapters. Edit it to match your hardware.
# The sources are listed under "Profiles" in docs/steps/gpu.md. None of these values was measured by this project.

gpu:  # read by gpu.health
  gpus: 8
  model: H100
  nvlinks: 18  # nvidia-smi
  nvlink_speed: 25 GB/s  # nvidia-smi shows 26.562
  pcie_width: 16
  pcie_generation: 5  # nvidia-smi
  min_power_limit: 700 W  # nvidia-smi
  max_temperature: 85 C  # nvidia-smi puts the GPU's own limit at 85 to 87
  max_memory_temperature: 95 C  # a starting point: the A100 value
  fabric_manager: true
  nvlink_domain: host

fabric:
  rate: 400 Gb/s  # gpud

rdma:
  min_bandwidth: 360 Gb/s  # 90% of the rate; Azure's 380 is for GPU memory, pinned, in loopback

nccl:  # all_reduce_perf's bus bandwidth
  cluster_busbw: 300 GB/s  # Azure AI infrastructure: 450 is expected with SHARP, and below 300 fails
