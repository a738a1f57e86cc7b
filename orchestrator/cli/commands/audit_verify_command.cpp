#include <fmt/core.h>

#include "base/text.hpp"
#include "orchestrator/app/log_integrity.hpp"
#include "orchestrator/cli/requests.hpp"
#include "orchestrator/cli/terminal/answer.hpp"
#include "orchestrator/cli/terminal/console.hpp"

namespace migrate::cli {
namespace {

using namespace app;

Exit verify(const Invocation& invocation) {
  constexpr std::size_t kShown = 20;
  constexpr std::size_t kShortestHash = 12;
  const std::string wanted = to_lower(invocation.text("--head"));
  if (invocation.has("--head") && wanted.size() < kShortestHash) {
    throw Failure(Exit::usage, fmt::format("--head takes at least {} digits of an event's hash", kShortestHash),
                  advice::verify_log());
  }
  const Verification found = verify_log(migration_folder(invocation), wanted);
  std::vector<Obstacle> obstacles;
  for (const auto& fault : abridged(found.faults, kShown))
    obstacles.push_back({Exit::state, fault, {advice::command("migrate audit recover")}});
  if (found.faults.empty() && !invocation.json) {
    print_line(fmt::format("the log is sound: {}, {} of evidence, {}",
                           count_of(static_cast<std::size_t>(found.head.seq), "event"),
                           count_of(found.evidence, "piece"), count_of(found.signatures, "signature")),
               Style::good);
    print_line("head " + found.head.hash);
  }
  return answer(invocation,
                Value::Map{{"sound", found.faults.empty()},
                           {"events", found.head.seq},
                           {"head", found.head.hash},
                           {"signatures", found.signatures}},
                obstacles);
}

}  // namespace

Command audit_verify_command() {
  return {"audit verify",
          "Check the log's chain, evidence and signatures",
          {{"--head", "HASH", "A head noted earlier, which the log must still hold"}},
          {"migrate audit verify", "migrate audit verify --head 3f9c1e0b7a52"},
          verify};
}

}  // namespace migrate::cli
