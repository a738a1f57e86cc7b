#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/result.hpp"

// A browser's passkey as an OpenSSH security key, so that `ssh-keygen -Y verify` checks its signatures like any other.
namespace migrate::app {

// What navigator.credentials.get() gives, as bytes.
struct Assertion {
  std::string authenticator_data;
  std::string client_data;
  std::string signature;
};

// "TYPE BASE64", of the DER that the browser gives at enrolment. The relying party is the board's host name.
Result<std::string> passkey_public_key(std::string_view subject_public_key, std::string_view relying_party);

// Nothing for a key that is no passkey.
std::optional<std::string> relying_party_of(std::string_view public_key);

std::string key_fingerprint(std::string_view public_key);  // as `ssh-keygen -l` prints it

// The bytes that the authenticator is to sign for the statement.
std::string passkey_challenge(std::string_view statement, std::string_view signature_namespace);

// The assertion as an armoured signature. It is refused unless it was made on a page of `origin` by a person whom the
// authenticator verified, since ssh-keygen checks neither. Whether the signature is good is left to ssh-keygen.
Result<std::string> passkey_signature(const Assertion& assertion, std::string_view public_key, std::string_view origin,
                                      std::string_view signature_namespace);

}  // namespace migrate::app
