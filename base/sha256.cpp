#include "base/sha256.hpp"

#include <fmt/format.h>
#include <openssl/evp.h>

#include <array>
#include <memory>
#include <stdexcept>

namespace migrate {

std::string sha256(std::string_view bytes) {
  // Looking the algorithm up costs more than hashing an event.
  static const std::unique_ptr<EVP_MD, decltype(&EVP_MD_free)> algorithm(EVP_MD_fetch(nullptr, "SHA256", nullptr),
                                                                         &EVP_MD_free);
  std::array<unsigned char, 32> sum{};
  if (!algorithm || EVP_Digest(bytes.data(), bytes.size(), sum.data(), nullptr, algorithm.get(), nullptr) != 1) {
    throw std::runtime_error("OpenSSL cannot compute SHA-256");
  }
  return fmt::format("{:02x}", fmt::join(sum, ""));
}

}  // namespace migrate
