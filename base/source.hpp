#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/diagnostics.hpp"
#include "base/result.hpp"

namespace migrate {

using Source = std::shared_ptr<const SourceFile>;

inline constexpr std::size_t kMaxFileBytes = std::size_t{16} << 20;

// UTF-8 or UTF-16, with or without a byte order mark and with any line ends, as UTF-8 with LF.
Result<std::string> decode_text(std::string_view bytes);

// Reads and decodes a file that a person wrote. An error names the path.
Result<Source> read_source(const std::string& path);
// The same, with an error reported at the place that names the file. Null on error.
Source read_source(const std::string& path, const Place& named_at, Diagnostics& diagnostics);

// "sha256:HEX"
std::string fingerprint_of(std::string_view text);

}  // namespace migrate
