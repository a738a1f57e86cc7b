#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.hpp"

namespace migrate::steps::gpu {

// An error that the driver logged for a GPU (Xid) or for an NVSwitch (SXid).
struct Xid {
  bool nvswitch = false;
  std::int64_t code = 0;
  std::string device;          // "0000:9b:00"
  std::optional<double> time;  // seconds after boot
  std::string detail;
};

struct KernelLog {
  std::optional<double> begins;  // seconds after boot, where the lines say
  std::vector<Xid> xids;
  std::size_t peer_memory_errors = 0;
};

// Reads dmesg in any of its time formats, /dev/kmsg, `journalctl -k` or kern.log.
Result<KernelLog> read_kernel_log(std::string_view output);

}  // namespace migrate::steps::gpu
