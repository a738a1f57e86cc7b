#include "orchestrator/app/audit_bundle.hpp"

#include <fmt/core.h>

#include <filesystem>

#include "base/sha256.hpp"
#include "orchestrator/app/event_log.hpp"
#include "orchestrator/app/system.hpp"
#include "orchestrator/app/verifier.hpp"
#include "orchestrator/engine/log/codec.hpp"
#include "orchestrator/report/verify_bundle.sh.hpp"

namespace migrate::app {
namespace {

using namespace engine;
using Files = std::map<std::string, std::string>;

// The bundle's files but for the evidence, which may not fit in memory. verify_bundle.sh describes them.
struct Log {
  Files files;
  state::Head head;
  std::set<std::string> evidence;
  std::size_t signatures = 0;
};

Log read_log(const state::Store& store) {
  Files files{{"verify.sh", std::string(embedded::orchestrator_report_verify_bundle_sh)}};
  Verifier verifier(store);
  MigrationOpened migration;
  store.follow({}, [&](const state::StoredEvent& stored) {
    if (const Names faults = verifier.check(stored); !faults.empty())
      throw state::StoreError(faults.front() + "; nothing was exported", "migrate audit verify");
    files["events.jsonl"] += stored.body + "\n";
    files["hashes.txt"] += stored.hash + "\n";
    const Event event = decode_event(stored);
    if (const auto* opened = std::get_if<MigrationOpened>(&event.payload)) migration = *opened;
    const Decision* by = decision_in(event.payload);
    if (by == nullptr || by->signature.empty()) return;
    const std::string stem = fmt::format("signatures/{}", event.seq);
    files[stem + ".statement"] = statement_of(migration, event);
    files[stem + ".sig"] = by->signature;
    files[stem + ".signer"] = "signer " + by->key + "\n";
  });
  files["HEAD"] = fmt::format("{} {}\n", verifier.last().seq, verifier.last().hash);
  return {std::move(files), verifier.last(), verifier.evidence(), verifier.signatures()};
}

// A folder that holds anything is refused, since two bundles mixed together verify as neither.
void make_empty_folder(const std::string& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (!error && std::filesystem::is_empty(path, error)) return;
  throw Failure(Exit::usage,
                error ? fmt::format("cannot make {}: {}", path, error.message())
                      : fmt::format("{} is not empty; name a new folder", path),
                advice::command("migrate audit export DIR"));
}

}  // namespace

Bundle export_bundle(const MigrationFolder& migration, const std::optional<std::string>& destination) {
  const std::string path = migration.store_path();
  const auto store = state::Store::open_existing(path);
  if (!store || store->head().seq == 0)
    throw Failure(Exit::state, fmt::format("there is no audit log at {} to export", path), advice::status());
  const Log log = read_log(*store);
  const std::string folder =
      destination.value_or(fmt::format("{}/audit-{}", migration.path, log.head.hash.substr(0, 12)));
  for (const char* part : {"", "/evidence", "/signatures"}) make_empty_folder(folder + part);

  std::string sums;
  const auto put = [&](const std::string& name, const std::string& bytes) {
    write_file(folder + "/" + name, bytes);
    sums += fmt::format("{}  {}\n", sha256(bytes), name);
  };
  for (const auto& [name, bytes] : log.files) put(name, bytes);
  for (const auto& hash : log.evidence) put("evidence/" + hash, store->evidence(hash).value_or(""));
  write_file(folder + "/SHA256SUMS", sums);  // last, so that a bundle cut short never verifies
  return {folder, log.head, log.evidence.size(), log.signatures};
}

}  // namespace migrate::app
