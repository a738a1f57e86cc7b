#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.hpp"

namespace migrate::steps::gpu {

struct PciDevice {
  enum class Role { other, gpu, nvswitch, adapter, bridge };
  struct Buses {
    std::int64_t first = 0;
    std::int64_t last = 0;
  };

  std::string address;  // as printed: "0000:17:00.0"
  std::int64_t domain = 0;
  std::int64_t bus = 0;
  Role role = Role::other;
  bool root_port = false;
  bool denied = false;             // its capabilities need root
  std::optional<Buses> behind;     // a bridge's
  std::optional<std::string> acs;  // the flags of ACSCtl
  std::optional<std::int64_t> width;
  std::optional<std::int64_t> max_width;

  bool acs_has(std::string_view flag) const;  // "SrcValid+"
  bool leads_to(const PciDevice& device) const;
  bool narrow() const;  // unused ports, at x0, are not
};

// Reads lspci, at any verbosity, with or without -D and -nn.
Result<std::vector<PciDevice>> read_pci(std::string_view output);

}  // namespace migrate::steps::gpu
