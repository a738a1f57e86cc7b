#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace migrate::state {

// One link of the chain. `body` is a line of JSON that holds all that is known of the event, its own `seq` included.
struct StoredEvent {
  std::int64_t seq = 0;
  std::string body;
  std::string hash;
};

// The end of the chain. An empty log has seq 0 and a hash of zeros.
struct Head {
  std::int64_t seq = 0;
  std::string hash = std::string(64, '0');
  bool operator==(const Head&) const = default;
};

// SHA-256 of the hash before, a newline, the body and a newline.
std::string chain_hash(std::string_view previous_hash, std::string_view body);

std::string random_hex(std::size_t bytes);

}  // namespace migrate::state
