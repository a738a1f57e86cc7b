#include "orchestrator/app/log_integrity.hpp"

#include <fmt/core.h>

#include "base/files.hpp"
#include "base/text.hpp"
#include "orchestrator/app/event_log.hpp"
#include "orchestrator/app/system.hpp"
#include "orchestrator/app/verifier.hpp"
#include "orchestrator/engine/log/codec.hpp"

namespace migrate::app {
namespace {

using namespace engine;

[[noreturn]] void no_log(const MigrationFolder& folder) {
  throw Failure(Exit::state, fmt::format("there is no audit log at {}, so nothing is proven", folder.store_path()),
                advice::status());
}

std::string unused_path(const std::string& stem) {
  for (int number = 1;; ++number) {
    std::string path = number == 1 ? stem + ".db" : fmt::format("{}-{}.db", stem, number);
    if (!path_exists(path)) return path;
  }
}

}  // namespace

Verification verify_log(const MigrationFolder& folder, const std::string& noted_head) {
  const auto store = state::Store::open_existing(folder.store_path());
  if (!store) no_log(folder);
  Names faults = store->file_problems();
  const state::Head head = store->head();
  Verifier verifier(*store);
  state::Head at_head;
  bool has_noted_head = noted_head.empty();
  store->scan(0, [&](const state::StoredEvent& stored) {
    for (auto& fault : verifier.check(stored)) faults.push_back(std::move(fault));
    has_noted_head = has_noted_head || stored.hash.starts_with(noted_head);
    if (stored.seq <= head.seq) at_head = verifier.last();
  });
  const state::Head latest = store->head();  // a run may have gone on meanwhile
  if (const auto fault = verifier.last().seq > latest.seq ? state::tail_fault(verifier.last(), latest)
                                                          : state::tail_fault(at_head, head)) {
    faults.push_back(*fault);
  }
  if (!has_noted_head) {
    faults.push_back(
        fmt::format("no event has the hash {}: the log was truncated or rewritten, and now ends at event {}",
                    noted_head, verifier.last().seq));
  }
  return {faults, verifier.last(), verifier.evidence().size(), verifier.signatures()};
}

Recovery recover_log(const MigrationFolder& folder) {
  const std::string path = folder.store_path();
  if (!path_exists(path)) no_log(folder);
  const state::Store damaged = state::Store::open_damaged(path);
  const std::string saved = unused_path(folder.state_folder() + "/state.recovered");
  state::Store copy = state::Store::create_or_open(saved);
  state::Store::Transaction transaction(copy);
  Verifier verifier(damaged);
  state::Head kept;
  std::string fault;
  try {
    damaged.scan(0, [&](const state::StoredEvent& stored) {
      if (const Names faults = fault.empty() ? verifier.check(stored) : Names{}; !faults.empty())
        fault = faults.front();
      if (!fault.empty()) return;
      for (const auto& hash : evidence_named_in(decode_event(stored)))
        transaction.put_evidence(hash, *damaged.evidence(hash));
      kept = transaction.append(stored.body);
    });
    if (fault.empty()) fault = state::tail_fault(kept, damaged.head()).value_or("");
  } catch (const state::StoreError& error) {
    if (fault.empty()) fault = error.what();
  }
  const std::string summary = fmt::format("events 1 to {} were sound{}", kept.seq,
                                          fault.empty() ? ", which is all of them" : "; then: " + fault);
  if (kept.seq > 0) {
    transaction.append(encode({{"", "", Noted{"audit recover", printable(summary)}}, kept.seq + 1, now(), os_login()}));
  }
  transaction.commit();
  return {kept.seq, fault, summary, saved, unused_path(folder.state_folder() + "/state.damaged")};
}

}  // namespace migrate::app
