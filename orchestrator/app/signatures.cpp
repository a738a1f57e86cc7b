#include "orchestrator/app/signatures.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>

#include "base/text.hpp"
#include "orchestrator/app/passkey.hpp"
#include "orchestrator/app/system.hpp"
#include "orchestrator/engine/log/codec.hpp"
#include "orchestrator/remote/process.hpp"

namespace migrate::app {
namespace {

// Long enough for someone to confirm at their agent, or to touch a hardware key.
constexpr Duration kPatience = std::chrono::minutes(2);

// A private folder for the files that ssh-keygen wants.
class TemporaryFolder {
 public:
  TemporaryFolder() {
    const char* parent = std::getenv("TMPDIR");
    folder_ = fmt::format("{}/migrate-XXXXXX", parent == nullptr || *parent == '\0' ? "/tmp" : parent);
    if (mkdtemp(folder_.data()) == nullptr) {
      throw Failure(Exit::state, fmt::format("cannot make {}: {}", folder_, std::strerror(errno)),
                    advice::command("df -h /tmp"));
    }
  }
  ~TemporaryFolder() {
    for (const auto& path : paths_) unlink(path.c_str());
    rmdir(folder_.c_str());
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  std::string path(const std::string& name) { return paths_.emplace_back(folder_ + "/" + name); }
  std::string put(const std::string& name, const std::string& text) {
    std::string where = path(name);
    write_file(where, text);
    return where;
  }

 private:
  std::string folder_;
  std::vector<std::string> paths_;
};

// Gives the trouble, or nothing on success.
std::string run_signer(const std::vector<std::string>& arguments, bool may_prompt) {
  if (may_prompt) {
    const auto exit_code = remote::run_on_terminal(arguments);
    return exit_code && *exit_code == 0 ? "" : "ssh-keygen failed";
  }
  const auto result = remote::run_program(arguments, kPatience);
  if (!result) return result.error().message;
  return result->exit_code == 0 ? "" : "ssh-keygen says: " + std::string(trim(result->err));
}

}  // namespace

bool verifies(const std::string& statement, const std::string& key, const std::string& signature) {
  TemporaryFolder folder;
  const auto result =
      remote::run_program({"ssh-keygen", "-Y", "verify", "-I", "signer", "-n", kSignatureNamespace, "-f",
                           folder.put("signers", "signer " + key + "\n"), "-s", folder.put("signature", signature)},
                          kPatience, {.input = statement});
  if (!result) {
    throw Failure(Exit::state, "signatures cannot be checked: ssh-keygen does not run",
                  advice::command("apt-get install openssh-client"));
  }
  return result->exit_code == 0;
}

std::string sign(const std::string& statement, const engine::Decision& by, const SigningKey& signing_key) {
  if (const auto board = relying_party_of(by.key)) {
    throw Failure(Exit::blocked,
                  fmt::format("the key of {} is a passkey, which signs only on the board at {}", by.person, *board),
                  advice::command("migrate serve"));
  }
  TemporaryFolder folder;
  const std::string key = signing_key.file.empty() ? folder.put("key.pub", by.key + "\n") : signing_key.file;
  const std::string signed_file = folder.path("statement.sig");
  const std::string trouble = run_signer(
      {"ssh-keygen", "-q", "-Y", "sign", "-n", kSignatureNamespace, "-f", key, folder.put("statement", statement)},
      signing_key.may_prompt);
  const std::string cure = fmt::format("add --as {} --key FILE, or load the key with ssh-add", shell_quote(by.person));
  if (!trouble.empty()) {
    throw Failure(Exit::blocked,
                  fmt::format("{} has a key, and acts only by signing with it; {}. {}", by.person, cure, trouble),
                  advice::command("ssh-add -l"));
  }
  std::string signature = read_file(signed_file);
  if (!verifies(statement, by.key, signature)) {
    throw Failure(Exit::blocked, fmt::format("{} is not the key on record for {}; {}", key, by.person, cure),
                  advice::owners());
  }
  return signature;
}

std::optional<std::string> SignatureCheck::fault_in(const engine::State& before, const engine::Event& event) {
  const engine::Decision* by = engine::decision_in(event.payload);
  const bool anyone_may = std::holds_alternative<engine::RunStarted>(event.payload) ||
                          std::holds_alternative<engine::AbortRequested>(event.payload);
  if (by == nullptr || (anyone_may && by->person.empty())) return std::nullopt;
  const auto known = before.roster.people.find(by->person);
  if (known == before.roster.people.end()) return fmt::format("'{}' was not an owner on record", by->person);
  if (by->key != known->second.key) return fmt::format("it is not signed with the key on record for {}", by->person);
  if (by->key.empty()) {
    if (!by->signature.empty()) return "it has a signature, but no key";
    return before.roster.signatures_required
               ? std::optional<std::string>("it is unsigned, though signatures are required")
               : std::nullopt;
  }
  const std::string statement = engine::statement_of(before.migration, event);
  if (!verifies(statement, by->key, by->signature)) {
    return fmt::format("the signature of {} does not cover this decision, phase and migration", by->person);
  }
  if (!seen_.insert(statement).second) return "its signature was replayed from an earlier event";
  return std::nullopt;
}

}  // namespace migrate::app
