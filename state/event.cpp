#include "state/event.hpp"

#include <openssl/evp.h>
#include <sys/random.h>

#include <array>
#include <initializer_list>
#include <memory>
#include <span>
#include <stdexcept>
#include <vector>

namespace migrate::state {
namespace {

std::string to_hex(std::span<const unsigned char> bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string hex;
  hex.reserve(bytes.size() * 2);
  for (const unsigned char byte : bytes) {
    hex += kDigits[byte >> 4U];
    hex += kDigits[byte & 15U];
  }
  return hex;
}

std::string digest(std::initializer_list<std::string_view> parts) {
  // Looking the algorithm up costs more than hashing an event.
  static const std::unique_ptr<EVP_MD, decltype(&EVP_MD_free)> algorithm(EVP_MD_fetch(nullptr, "SHA256", nullptr),
                                                                         &EVP_MD_free);
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context(EVP_MD_CTX_new(), &EVP_MD_CTX_free);
  std::array<unsigned char, 32> sum{};
  bool ok = algorithm && context && EVP_DigestInit_ex(context.get(), algorithm.get(), nullptr) == 1;
  for (const std::string_view part : parts) ok = ok && EVP_DigestUpdate(context.get(), part.data(), part.size()) == 1;
  if (!ok || EVP_DigestFinal_ex(context.get(), sum.data(), nullptr) != 1) {
    throw std::runtime_error("OpenSSL cannot compute SHA-256");
  }
  return to_hex(sum);
}

}  // namespace

std::string sha256(std::string_view bytes) { return digest({bytes}); }

std::string chain_hash(std::string_view previous_hash, std::string_view body) {
  return digest({previous_hash, "\n", body, "\n"});
}

std::string random_hex(std::size_t bytes) {
  std::vector<unsigned char> random(bytes);
  if (getentropy(random.data(), random.size()) != 0) throw std::runtime_error("the system gives no random bytes");
  return to_hex(random);
}

}  // namespace migrate::state
