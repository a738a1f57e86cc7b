#include <fmt/core.h>

#include <filesystem>

#include "base/sha256.hpp"
#include "base/text.hpp"
#include "orchestrator/cli/answer.hpp"
#include "orchestrator/cli/load.hpp"
#include "orchestrator/cli/session.hpp"
#include "orchestrator/cli/system.hpp"
#include "orchestrator/cli/verifier.hpp"
#include "orchestrator/cli/views.hpp"
#include "orchestrator/engine/log/codec.hpp"
#include "orchestrator/report/verify_bundle.sh.hpp"

namespace migrate::cli {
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
  store.follow({}, [&](const state::Event& event) {
    if (const Names faults = verifier.check(event); !faults.empty())
      throw state::StoreError(faults.front() + "; nothing was exported", "migrate audit verify");
    files["events.jsonl"] += event.body + "\n";
    files["hashes.txt"] += event.hash + "\n";
    const Entry entry = decode_event(event);
    if (const auto* opened = std::get_if<MigrationOpened>(&entry.record)) migration = *opened;
    const Decision* by = decision_in(entry.record);
    if (by == nullptr || by->signature.empty()) return;
    const std::string stem = fmt::format("signatures/{}", entry.seq);
    files[stem + ".statement"] = statement_of(migration, entry);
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
                "migrate audit export DIR");
}

Exit export_bundle(const Invocation& invocation) {
  const std::string path = store_path(invocation);
  const auto store = state::Store::open_existing(path);
  if (!store || store->head().seq == 0)
    throw Failure(Exit::state, fmt::format("there is no audit log at {} to export", path), "migrate status");
  const Log log = read_log(*store);
  const std::string folder = invocation.has("dir")
                                 ? invocation.text("dir")
                                 : fmt::format("{}/audit-{}", invocation.folder, log.head.hash.substr(0, 12));
  for (const char* part : {"", "/evidence", "/signatures"}) make_empty_folder(folder + part);

  std::string sums;
  const auto put = [&](const std::string& name, const std::string& bytes) {
    write_file(folder + "/" + name, bytes);
    sums += fmt::format("{}  {}\n", sha256(bytes), name);
  };
  for (const auto& [name, bytes] : log.files) put(name, bytes);
  for (const auto& hash : log.evidence) put("evidence/" + hash, store->evidence(hash).value_or(""));
  write_file(folder + "/SHA256SUMS", sums);  // last, so that a bundle cut short never verifies

  if (!invocation.json) {
    print_line(fmt::format("wrote {}: {}, {} of evidence, {}\nhead {}\nSend the head to the auditor by another route.",
                           folder, count_of(static_cast<std::size_t>(log.head.seq), "event"),
                           count_of(log.evidence.size(), "piece"), count_of(log.signatures, "signature"),
                           log.head.hash));
  }
  return answer(invocation,
                Value::Map{{"bundle", folder},
                           {"events", log.head.seq},
                           {"head", log.head.hash},
                           {"evidence", log.evidence.size()},
                           {"signatures", log.signatures}},
                {{Exit::ok, "", fmt::format("sh {0}/verify.sh {0} {1}", shell_quote(folder), log.head.hash)}});
}

}  // namespace

Command export_command() {
  return {"audit export",
          "Write the log, its evidence and its signatures as a bundle that verifies anywhere",
          {{"dir", "DIR", "A new or empty folder (default: audit-HEAD in the migration's folder)"}},
          {"migrate audit export bundle"},
          export_bundle};
}

}  // namespace migrate::cli
