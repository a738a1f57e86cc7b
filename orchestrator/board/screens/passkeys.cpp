#include "orchestrator/board/screens/passkeys.hpp"

#include "base/text.hpp"
#include "orchestrator/app/passkey.hpp"

namespace migrate::board {
namespace {

using namespace engine;
using report::Cell;
using report::Style;

Cell way_of_signing(const std::string& key, bool is_on_record, const std::string& relying_party) {
  if (key.empty()) return {"no key; decides in a terminal", Style::faint};
  const auto board = app::relying_party_of(key);
  if (!board) return {"an SSH key; signs in a terminal", Style::faint};
  if (*board != relying_party) return {"a passkey that works only at " + *board, Style::warning};
  return is_on_record ? Cell("a passkey, on record", Style::good)
                      : Cell("a passkey, not on record yet", Style::warning);
}

Markup fingerprint(const std::string& key) {
  return key.empty() ? Markup() : element("code", app::key_fingerprint(key));
}

}  // namespace

Markup passkeys_screen(const View& view, const std::string& relying_party) {
  const Roster written = view.plan().roster();
  const Roster& recorded = view.state().roster;
  std::vector<MarkupRow> rows;
  const auto add = [&](const Roster& roster, const std::string& person, bool is_on_record) {
    Names layers;
    for (const auto& [layer, people] : roster.layers) {
      if (has(people, person)) layers.push_back(layer);
    }
    const std::string& key = roster.people.at(person).key;
    rows.push_back({person, join(layers, ", "), way_of_signing(key, is_on_record, relying_party), fingerprint(key)});
  };
  for (const auto& [person, identity] : recorded.people) add(recorded, person, true);
  for (const auto& [person, identity] : written.people) {
    if (!recorded.people.contains(person) || recorded.people.at(person).key != identity.key)
      add(written, person, false);
  }
  return element("h1", "Passkeys") +
         element("p",
                 "A passkey lets an owner attest, approve and reject here. Create one, and send its public key to "
                 "whoever keeps the runbook. It counts once an owner has put it on record.") +
         element("p", element("button.primary", {{"type", "button"}, {"data-enrol", ""}}, "Create a passkey")) +
         section("Owners", table({"Person", "Owns", "Has", "Fingerprint"}, rows), "Nobody owns anything yet.");
}

}  // namespace migrate::board
