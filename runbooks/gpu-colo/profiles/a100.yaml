# HGX or DGX A100 with eight HDR adapters. Edit it to match your hardware.
# The sources are listed under "Profiles" in docs/steps/gpu.md. None of these values was measured by this project.

gpu:  # read by gpu.health
  gpus: 8
  model: A100
  nvlinks: 12  # nvidia-smi
  nvlink_speed: 25 GB/s  # nvidia-smi
  pcie_width: 16
  pcie_generation: 4  # nvidia-smi
  min_power_limit: 400 W  # nvidia-smi
  max_temperature: 85 C  # nvidia-smi: highest operating temperature
  max_memory_temperature: 95 C  # nvidia-smi: highest operating temperature
  fabric_manager: true

fabric:
  rate: 200 Gb/s  # gpud

rdma:
  min_bandwidth: 180 Gb/s  # 90% of the rate
