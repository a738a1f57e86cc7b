# shellcheck shell=sh
# What the firmware and the driver call this machine and its GPUs. Only root may read the machine's serial.
for field in sys_vendor product_name product_serial; do
  section "$field" cat "${SYSFS_PATH:-/sys}/class/dmi/id/$field"
done

# A sick GPU can make nvidia-smi hang, or fail after it has described the others.
gpus() {
  code=0
  details=$(timeout -k 5 120 nvidia-smi -q -x) || code=$?
  printf '%s\n' "$details" | sed '/<supported_graphics_clock>/d'
  return "$code"
}
section gpus gpus
