#include "state/event.hpp"

#include <fmt/format.h>
#include <sys/random.h>

#include <stdexcept>
#include <vector>

#include "base/sha256.hpp"

namespace migrate::state {

std::string chain_hash(std::string_view previous_hash, std::string_view body) {
  return sha256(fmt::format("{}\n{}\n", previous_hash, body));
}

std::string random_hex(std::size_t bytes) {
  std::vector<unsigned char> random(bytes);
  if (getentropy(random.data(), random.size()) != 0) throw std::runtime_error("the system gives no random bytes");
  return fmt::format("{:02x}", fmt::join(random, ""));
}

}  // namespace migrate::state
