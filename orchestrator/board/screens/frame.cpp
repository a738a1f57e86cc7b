#include "orchestrator/board/screens/frame.hpp"

#include <fmt/core.h>

#include "orchestrator/board/screens/gate.hpp"
#include "orchestrator/board/screens/history.hpp"
#include "orchestrator/board/screens/jobs.hpp"
#include "orchestrator/board/screens/node.hpp"
#include "orchestrator/board/screens/nodes.hpp"
#include "orchestrator/board/screens/now.hpp"
#include "orchestrator/board/screens/passkeys.hpp"
#include "orchestrator/board/screens/phases.hpp"
#include "orchestrator/board/screens/waiting.hpp"
#include "orchestrator/engine/run/refusal.hpp"

namespace migrate::board {
namespace {

Markup frame(const std::string& name, const report::Cell& verdict, const Markup& clocks, const Markup& screen) {
  return element("header", element("span.name", name) + element("span.verdict", badge(verdict)) + clocks) +
         element("main", screen);
}

Markup screen_named(const View& view, const std::string& screen, const Fields& query,
                    const std::string& relying_party) {
  if (screen == "now") return now_screen(view);
  if (screen == "phases") return phases_screen(view);
  if (screen == "gate") return gate_screen(view, query);
  if (screen == "jobs") return jobs_screen(view);
  if (screen == "nodes") return nodes_screen(view, query);
  if (screen == "node") return node_screen(view, query);
  if (screen == "waiting") return waiting_screen(view, query);
  if (screen == "log") return element("h1", "Audit log") + history(view, screen, query);
  if (screen == "passkeys") return passkeys_screen(view, relying_party);
  return element("h1", "No such screen") + element("p", link_to("now", {}, "See where things stand"));
}

}  // namespace

Markup framed(const View& view, const std::string& screen, const Fields& query, const std::string& relying_party) {
  Markup clocks;
  for (const engine::DowntimeClock& clock : view.clocks) {
    if (clock.running) clocks += element("span.down", Markup(clock.wave + " down ") + clock_face(clock.elapsed));
  }
  return frame(view.plan().runbook().name, cell_of(view.assessment.call), clocks,
               screen_named(view, screen, query, relying_party));
}

Markup unreadable(const std::vector<Obstacle>& trouble) {
  const report::Cell verdict = cell_of(report::Call::no_go);
  return frame("migrate", verdict, {},
               element("h1", "The migration cannot be read") +
                   block(report::Banner{verdict, "The board shows it again once this is mended.",
                                        engine::messages_of(trouble)}));
}

}  // namespace migrate::board
