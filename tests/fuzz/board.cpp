// What a browser, or whoever poses as one, sends to the board; and the options that say where it listens.

#include "base/base64.hpp"
#include "base/text.hpp"
#include "orchestrator/app/passkey.hpp"
#include "orchestrator/board/web/admission.hpp"
#include "orchestrator/board/web/exposure.hpp"
#include "orchestrator/board/web/message.hpp"
#include "tests/fuzz/target.hpp"

namespace migrate::fuzz {
namespace {

std::string line(std::string_view input, std::size_t index) {
  const auto lines = split(input, '\n');
  return index < lines.size() ? std::string(lines[index]) : "";
}

const Target request("board-request", [](std::string_view input) {
  const board::Admission admission{{false, "localhost", 80}, "key"};
  const auto admitted = admission.admit({"GET", std::string(input), {{"host", "localhost"}}});
  const auto* resource = std::get_if<board::Resource>(&admitted);
  require((resource != nullptr) == input.starts_with("/key/"), "the link admits, and nothing else does");
  const board::Fields query = board::parse_query(input);
  const board::Fields again = board::parse_query(query_text(query));
  for (const auto& [name, value] : query.all()) require(again[name] == value, "a query reads back");
});

const Target exposure("board-exposure", [](std::string_view input) {
  const auto planned = board::plan_exposure({line(input, 0), line(input, 1), "", "", line(input, 2)});
  if (!planned || !std::holds_alternative<board::OnlyLoopback>(planned->privacy)) return;
  require(planned->address.starts_with("127.") || planned->address == "::1", "plain HTTP stays on loopback");
});

const Target passkey("passkey", [](std::string_view input) {
  require(decode_base64(encode_base64(input)) == input, "base64 reads back");
  app::relying_party_of(input);
  app::relying_party_of("key " + encode_base64(input));
  if (const auto key = app::passkey_public_key(input, "localhost"))
    require(app::relying_party_of(*key) == "localhost", "a passkey names its relying party");
  const std::string usual = R"({"type":"webauthn.get","origin":"http://localhost"})";
  const app::Assertion assertion{line(input, 0), line(input, 2).empty() ? usual : line(input, 2), line(input, 1)};
  if (app::passkey_signature(assertion, "", "http://localhost", "migrate"))
    require((assertion.authenticator_data.at(32) & 5) == 5, "a signature has user verification");
});

}  // namespace
}  // namespace migrate::fuzz
