// Proving that a log is sound, and saving the part that is. Neither needs the runbook.
#include <fmt/core.h>
#include <unistd.h>

#include "base/text.hpp"
#include "orchestrator/cli/answer.hpp"
#include "orchestrator/cli/console.hpp"
#include "orchestrator/cli/session.hpp"
#include "orchestrator/cli/system.hpp"
#include "orchestrator/cli/verifier.hpp"
#include "orchestrator/engine/log/codec.hpp"

namespace migrate::cli {
namespace {

using namespace engine;

[[noreturn]] void no_log(const Invocation& invocation) {
  throw Failure(Exit::state, fmt::format("there is no audit log at {}, so nothing is proven", store_path(invocation)),
                "migrate status");
}

Exit verify(const Invocation& invocation) {
  constexpr std::size_t kShown = 20;
  constexpr std::size_t kShortestHash = 12;
  const std::string wanted = to_lower(invocation.text("--head"));
  if (invocation.has("--head") && wanted.size() < kShortestHash) {
    throw Failure(Exit::usage, fmt::format("--head takes at least {} digits of an event's hash", kShortestHash),
                  "migrate audit verify");
  }
  const auto store = state::Store::open_existing(store_path(invocation));
  if (!store) no_log(invocation);
  Names faults = store->file_problems();
  const state::Head head = store->head();
  Verifier verifier(*store);
  state::Head at_head;
  bool has_wanted = wanted.empty();
  store->scan(0, [&](const state::Event& event) {
    for (auto& fault : verifier.check(event)) faults.push_back(std::move(fault));
    has_wanted = has_wanted || event.hash.starts_with(wanted);
    if (event.seq <= head.seq) at_head = verifier.last();
  });
  const state::Head latest = store->head();  // a run may have gone on meanwhile
  if (const auto fault = verifier.last().seq > latest.seq ? state::tail_fault(verifier.last(), latest)
                                                          : state::tail_fault(at_head, head)) {
    faults.push_back(*fault);
  }
  if (!has_wanted) {
    faults.push_back(
        fmt::format("no event has the hash {}: the log was truncated or rewritten, and now ends at event {}", wanted,
                    verifier.last().seq));
  }
  std::vector<Obstacle> obstacles;
  for (const auto& fault : abridged(faults, kShown)) obstacles.push_back({Exit::state, fault, "migrate audit recover"});
  if (faults.empty() && !invocation.json) {
    print_line(fmt::format("the log is sound: {}, {} of evidence, {}",
                           count_of(static_cast<std::size_t>(verifier.last().seq), "event"),
                           count_of(verifier.evidence().size(), "piece"), count_of(verifier.signatures(), "signature")),
               Style::good);
    print_line("head " + verifier.last().hash);
  }
  return answer(invocation,
                Value::Map{{"sound", faults.empty()},
                           {"events", verifier.last().seq},
                           {"head", verifier.last().hash},
                           {"signatures", verifier.signatures()}},
                obstacles);
}

std::string unused_path(const std::string& stem) {
  for (int number = 1;; ++number) {
    std::string path = number == 1 ? stem + ".db" : fmt::format("{}-{}.db", stem, number);
    if (access(path.c_str(), F_OK) != 0) return path;
  }
}

Exit recover(const Invocation& invocation) {
  const std::string path = store_path(invocation);
  if (access(path.c_str(), F_OK) != 0) no_log(invocation);
  const state::Store damaged = state::Store::open_damaged(path);
  const std::string saved = unused_path(state_folder(invocation) + "/state.recovered");
  state::Store copy = state::Store::create_or_open(saved);
  state::Store::Transaction transaction(copy);
  Verifier verifier(damaged);
  state::Head kept;
  std::string fault;
  try {
    damaged.scan(0, [&](const state::Event& event) {
      if (const Names faults = fault.empty() ? verifier.check(event) : Names{}; !faults.empty()) fault = faults.front();
      if (!fault.empty()) return;
      for (const auto& hash : evidence_named_in(decode_event(event)))
        transaction.put_evidence(hash, *damaged.evidence(hash));
      kept = transaction.append(event.body);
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
  const std::string set_aside = unused_path(state_folder(invocation) + "/state.damaged");
  return answer(
      invocation, Value::Map{{"events", kept.seq}, {"saved", saved}, {"fault", fault}},
      {{Exit::ok,
        fmt::format(
            "{}\nThey are saved in {}; {} is untouched. Changes that ran after them are still claimed on their "
            "hosts, and will show as unknown rather than run twice. Decisions made after them must be made again",
            summary, saved, path),
        fmt::format("mv {0} {1} && mv {2} {0}\nmigrate status", shell_quote(path), shell_quote(set_aside),
                    shell_quote(saved))}});
}

}  // namespace

std::vector<Command> soundness_commands() {
  return {
      {"audit verify",
       "Check the log's chain, evidence and signatures",
       {{"--head", "HASH", "A head noted earlier, which the log must still hold"}},
       {"migrate audit verify", "migrate audit verify --head 3f9c1e0b7a52"},
       verify},
      {"audit recover", "Save the sound start of a damaged log beside it", {}, {"migrate audit recover"}, recover},
  };
}

}  // namespace migrate::cli
