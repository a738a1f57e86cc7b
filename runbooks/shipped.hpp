#pragma once

#include <string_view>
#include <vector>

namespace migrate {

struct ShippedFile {
  std::string_view path;  // "lab/demo.sh"
  std::string_view text;
};

// The runbooks and the lab that the binary carries.
std::vector<ShippedFile> shipped_files();

}  // namespace migrate
