#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.hpp"

namespace migrate::steps::gpu {

// Values by path. Names are lower case with underscores, so that XML's <ecc_mode> and the text's "ECC Mode" agree.
using SmiFields = std::map<std::string, std::string, std::less<>>;

struct SmiDocument {
  SmiFields head;
  std::vector<SmiFields> gpus;  // each also has "id", its bus address
};

// The XML or the indented text of `nvidia-smi -q`; an error when it is cut off or is neither.
Result<SmiDocument> read_smi_fields(std::string_view output);

}  // namespace migrate::steps::gpu
