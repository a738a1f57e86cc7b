#include "base/sha256.hpp"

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
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string hex(2 * sum.size(), '0');
  for (std::size_t index = 0; index < sum.size(); ++index) {
    hex[2 * index] = kDigits[sum[index] / 16];
    hex[2 * index + 1] = kDigits[sum[index] % 16];
  }
  return hex;
}

}  // namespace migrate
