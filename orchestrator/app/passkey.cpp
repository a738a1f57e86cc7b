#include "orchestrator/app/passkey.hpp"

#include <fmt/core.h>
#include <openssl/ecdsa.h>
#include <openssl/evp.h>
#include <openssl/x509.h>

#include <array>
#include <memory>

#include "base/base64.hpp"
#include "base/json.hpp"
#include "base/text.hpp"

namespace migrate::app {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kKeyType = "sk-ecdsa-sha2-nistp256@openssh.com";
constexpr std::string_view kMagic = "SSHSIG";
constexpr std::size_t kPointBytes = 65;

// The authenticator's data is the hash of the relying party, the flags, a counter, and any extensions.
constexpr std::size_t kFlagsAt = 32;
constexpr std::size_t kExtensionsAt = 37;
constexpr unsigned kUserPresent = 0x01;
constexpr unsigned kUserVerified = 0x04;

template <auto Release>
struct Free {
  void operator()(auto* object) const { Release(object); }
};

const unsigned char* bytes_of(std::string_view text) { return reinterpret_cast<const unsigned char*>(text.data()); }

std::string hash_of(std::string_view bytes, const EVP_MD* algorithm) {
  std::array<unsigned char, EVP_MAX_MD_SIZE> hash{};
  unsigned size = 0;
  EVP_Digest(bytes.data(), bytes.size(), hash.data(), &size, algorithm, nullptr);
  return {hash.begin(), hash.begin() + size};
}

std::string ssh_number(std::size_t number) {
  std::string bytes;
  for (const int shift : {24, 16, 8, 0}) bytes += static_cast<char>(number >> shift);
  return bytes;
}

std::string ssh_string(std::string_view bytes) { return ssh_number(bytes.size()).append(bytes); }

// OpenSSL's MPI form is SSH's, for a number that is not negative.
std::string ssh_integer(const BIGNUM* number) {
  std::string bytes(static_cast<std::size_t>(BN_bn2mpi(number, nullptr)), '\0');
  BN_bn2mpi(number, reinterpret_cast<unsigned char*>(bytes.data()));
  return bytes;
}

std::string key_up_to_its_point() { return ssh_string(kKeyType) + ssh_string("nistp256") + ssh_number(kPointBytes); }

std::string blob_of(std::string_view public_key) {
  return decode_base64(public_key.substr(public_key.find(' ') + 1)).value_or("");
}

// What the signed blob and the signature both say: the namespace, a reserved field, and the hash's name.
std::string signing_terms(std::string_view signature_namespace) {
  return ssh_string(signature_namespace) + ssh_string("") + ssh_string("sha512");
}

std::string armoured(std::string_view blob) {
  constexpr std::size_t kLineLength = 70;
  const std::string encoded = encode_base64(blob);
  std::string text = "-----BEGIN SSH SIGNATURE-----\n";
  for (std::size_t at = 0; at < encoded.size(); at += kLineLength) text += encoded.substr(at, kLineLength) + "\n";
  return text + "-----END SSH SIGNATURE-----\n";
}

std::optional<Error> fault_in_client_data(std::string_view client_data, std::string_view origin) {
  const auto client = parse_json(client_data);
  if (!client || (*client)["type"].text() != "webauthn.get") return Error{"the browser's answer is not a signature"};
  if (const std::string& signed_on = (*client)["origin"].text(); signed_on != origin)
    return Error{fmt::format("it was signed on {}, and this board is {}", excerpt_of(signed_on, 100), origin)};
  if ((*client)["crossOrigin"].text() == "true") return Error{"it was signed inside a page of another site"};
  return std::nullopt;
}

}  // namespace

Result<std::string> passkey_public_key(std::string_view subject_public_key, std::string_view relying_party) {
  // DER for "an uncompressed point on P-256 follows".
  constexpr std::string_view kPreamble =
      "\x30\x59\x30\x13\x06\x07\x2a\x86\x48\xce\x3d\x02\x01\x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07\x03\x42\x00\x04"sv;
  const unsigned char* next = bytes_of(subject_public_key);
  const std::unique_ptr<EVP_PKEY, Free<EVP_PKEY_free>> key(d2i_PUBKEY(nullptr, &next, std::ssize(subject_public_key)));
  const std::size_t point_at = kPreamble.size() - 1;
  if (!key || !subject_public_key.starts_with(kPreamble) || subject_public_key.size() != point_at + kPointBytes)
    return Error{"this authenticator gave no ES256 key, which is the one kind that OpenSSH verifies; try another"};
  const std::string blob =
      key_up_to_its_point().append(subject_public_key.substr(point_at)) + ssh_string(relying_party);
  return fmt::format("{} {}", kKeyType, encode_base64(blob));
}

std::optional<std::string> relying_party_of(std::string_view public_key) {
  const std::string blob = blob_of(public_key);
  const std::string start = key_up_to_its_point();
  const std::size_t application_at = start.size() + kPointBytes + ssh_number(0).size();
  if (!blob.starts_with(start) || blob.size() <= application_at) return std::nullopt;
  std::string application = blob.substr(application_at);
  // The application of a security key that ssh-keygen has enrolled starts so.
  if (application.starts_with("ssh:") || !blob.ends_with(ssh_string(application))) return std::nullopt;
  return application;
}

std::string key_fingerprint(std::string_view public_key) {
  const std::string encoded = encode_base64(hash_of(blob_of(public_key), EVP_sha256()));
  return "SHA256:" + encoded.substr(0, encoded.find('='));
}

std::string passkey_challenge(std::string_view statement, std::string_view signature_namespace) {
  return std::string(kMagic) + signing_terms(signature_namespace) + ssh_string(hash_of(statement, EVP_sha512()));
}

Result<std::string> passkey_signature(const Assertion& assertion, std::string_view public_key, std::string_view origin,
                                      std::string_view signature_namespace) {
  const std::string& data = assertion.authenticator_data;
  const unsigned char* next = bytes_of(assertion.signature);
  const std::unique_ptr<ECDSA_SIG, Free<ECDSA_SIG_free>> numbers(
      d2i_ECDSA_SIG(nullptr, &next, std::ssize(assertion.signature)));
  if (!numbers || data.size() < kExtensionsAt) return Error{"the authenticator's answer is not an ES256 signature"};
  if (auto fault = fault_in_client_data(assertion.client_data, origin)) return *fault;
  const unsigned flags = static_cast<unsigned char>(data[kFlagsAt]);
  if ((flags & kUserPresent) == 0 || (flags & kUserVerified) == 0)
    return Error{"the authenticator did not verify who you are; sign with its PIN, fingerprint or face"};

  const std::string signature =
      ssh_string(fmt::format("webauthn-{}", kKeyType)) +
      ssh_string(ssh_integer(ECDSA_SIG_get0_r(numbers.get())) + ssh_integer(ECDSA_SIG_get0_s(numbers.get()))) +
      data.substr(kFlagsAt, kExtensionsAt - kFlagsAt) + ssh_string(origin) + ssh_string(assertion.client_data) +
      ssh_string(data.substr(kExtensionsAt));
  constexpr std::size_t kVersion = 1;
  return armoured(std::string(kMagic) + ssh_number(kVersion) + ssh_string(blob_of(public_key)) +
                  signing_terms(signature_namespace) + ssh_string(signature));
}

}  // namespace migrate::app
