#include "orchestrator/board/sign_off.hpp"

#include <fmt/core.h>

#include "base/base64.hpp"
#include "base/files.hpp"
#include "base/json.hpp"
#include "base/pattern.hpp"
#include "base/sha256.hpp"
#include "base/text.hpp"
#include "orchestrator/app/passkey_decision.hpp"
#include "orchestrator/board/web/server.hpp"
#include "orchestrator/engine/decisions/sign_off.hpp"
#include "orchestrator/report/narrate.hpp"

namespace migrate::board {
namespace {

using namespace engine;
using app::Workspace;

[[noreturn]] void malformed(std::string why) { throw Failure(std::vector{Obstacle{Exit::usage, std::move(why)}}); }

Value json_in(std::string_view text) {
  auto json = text.size() > kSmallBody ? Error{"it is too long"} : parse_json(text);
  if (!json) malformed("the request cannot be read: " + json.error().message);
  return std::move(*json);
}

Response json_response(const Value& json) { return {Status::ok, to_json(json), "application/json"}; }

std::string bytes_in(const Value& json, std::string_view field) {
  auto bytes = decode_base64(json[field].text());
  if (!bytes) malformed(fmt::format("{} is not base64", field));
  return std::move(*bytes);
}

const std::string& hash_in(const Value& json, std::string_view field) {
  static const Pattern whole_hash(R"(\A[0-9a-f]{64}\z)");
  if (!whole_hash.found_in(json[field].text())) malformed(fmt::format("{} is not a whole SHA-256", field));
  return json[field].text();
}

app::PasskeyRequest request_in(const Value& json, const Origin& origin) {
  app::PasskeyRequest request{json["person"].text(), json["reason"].text(), {}, origin.host, origin.text()};
  for (const Value& file : json["files"].items())
    request.files.push_back({excerpt_of(file_name(file["name"].text())), hash_in(file, "sha256")});
  return request;
}

std::vector<std::string> contents_in(std::string_view bytes, const Value& files) {
  std::vector<std::string> contents;
  for (const Value& file : files.items()) {
    const auto size = static_cast<std::size_t>(parse_integer(file["size"].text()).value_or(0));
    const std::string& content = contents.emplace_back(bytes.substr(0, size));
    if (sha256(content) != file["sha256"].text())
      malformed(fmt::format("{} is not the file that was signed for", excerpt_of(file["name"].text())));
    bytes.remove_prefix(content.size());
  }
  return contents;
}

// The same functions that `attest`, `approve --digest` and `reject` call.
app::Decide decision_in(const Value& json, const Workspace& workspace) {
  const std::string& action = json["action"].text();
  const std::string& id = json["id"].text();
  const PhasePlan& phase = workspace.phase(json["phase"].text());
  if (action == "attest") return [&](const Authority& authority) { attest(authority, phase, id); };
  if (action != "approve" && action != "reject") malformed("the board takes only attest, approve and reject");
  const std::string& digest = hash_in(json, "digest");
  if (action == "reject") return [&](const Authority& authority) { reject(authority, phase, digest); };
  const StepPlan* step = id.empty() ? nullptr : &workspace.step(id);
  return [&, step](const Authority& authority) { approve(authority, phase, step, digest); };
}

Workspace opened(const app::MigrationFolder& folder, Workspace::Access access) {
  return {folder, access, [](std::string_view /*warning*/) {}};
}

}  // namespace

Response answer_enrolment(const Origin& origin, const Request& request) {
  const auto key = app::passkey_public_key(bytes_in(json_in(request.body), "public_key"), origin.host);
  if (!key) malformed(key.error().message);
  return json_response(Value::Map{{"key", *key}, {"fingerprint", app::key_fingerprint(*key)}});
}

Response answer_proposal(const app::MigrationFolder& folder, const Origin& origin, const Request& request) {
  const Value json = json_in(request.body);
  const Workspace workspace = opened(folder, Workspace::Access::read);
  const auto [proposal, draft] = app::propose(workspace, request_in(json, origin), decision_in(json, workspace));
  return json_response(
      Value::Map{{"summary", printable(report::narrate(Event{draft}))},
                 {"statement", proposal.statement},
                 {"head", proposal.head.hash},
                 {"seq", proposal.head.seq},
                 {"challenge", encode_base64(app::passkey_challenge(proposal.statement, app::kSignatureNamespace))}});
}

Response answer_decision(const app::MigrationFolder& folder, const Origin& origin, const Request& request) {
  const std::string_view body = request.body;
  const std::string_view line = body.substr(0, body.find('\n'));
  const Value json = json_in(line);
  const app::PasskeyRequest asked = request_in(json, origin);
  const app::Proposal proposal{{parse_integer(json["seq"].text()).value_or(0), hash_in(json, "head")},
                               json["statement"].text()};
  const app::Assertion assertion{bytes_in(json, "authenticator_data"), bytes_in(json, "client_data"),
                                 bytes_in(json, "signature")};
  const auto signature = app::authenticate(opened(folder, Workspace::Access::read), asked, proposal, assertion);

  Workspace workspace = opened(folder, Workspace::Access::decide);
  const app::Decide decision = decision_in(json, workspace);
  const std::vector<Event> events = app::decide_with_passkey(
      workspace, asked, contents_in(body.substr(std::min(line.size() + 1, body.size())), json["files"]), signature,
      json["action"].text(), workspace.phase(json["phase"].text()).id(), decision);
  return json_response(
      Value::Map{{"event", events.back().seq}, {"summary", printable(report::narrate(events.back()))}});
}

}  // namespace migrate::board
