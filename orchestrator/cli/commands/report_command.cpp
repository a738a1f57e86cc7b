#include <fmt/core.h>

#include "base/text.hpp"
#include "orchestrator/cli/answer.hpp"
#include "orchestrator/cli/load.hpp"
#include "orchestrator/cli/session.hpp"
#include "orchestrator/cli/system.hpp"
#include "orchestrator/cli/views.hpp"
#include "orchestrator/engine/log/codec.hpp"
#include "orchestrator/report/compose.hpp"
#include "orchestrator/report/narrate.hpp"
#include "orchestrator/report/worksheet.hpp"

namespace migrate::cli {
namespace {

using namespace engine;

// From the first event and past any cache, so that "signed" in the report means that the signature was checked.
report::History replay(const Ledger& ledger, State& state) {
  report::History history{ledger.head().hash};
  SignatureCheck signatures;
  ledger.each_entry([&](const Entry& entry) {
    if (const auto fault = signatures.fault_in(state, entry)) {
      history.forgeries.push_back({Exit::state,
                                   fmt::format("event {} of the audit log is not genuine: {}", entry.seq, *fault),
                                   "migrate audit verify"});
    }
    history.note(entry);
    state.apply(entry);
  });
  return history;
}

Value decision_json(const Entry& entry) {
  const Decision& by = *decision_in(entry.record);
  Value::List files;
  for (const Attachment& file : by.files)
    files.emplace_back(Value::Map{{"name", file.name}, {"sha256", file.evidence}});
  return Value::Map{{"seq", entry.seq},
                    {"time", format_time(entry.time)},
                    {"type", type_of(entry.record)},
                    {"phase", entry.phase},
                    {"person", by.person},
                    {"signed", !by.signature.empty()},
                    {"reason", by.reason},
                    {"files", files},
                    {"text", report::narrate(entry)}};
}

Value report_json(const Situation& situation, const report::History& history, const report::Assessment& assessment) {
  Value::List blockers;
  for (const Obstacle& blocker : assessment.blockers) blockers.emplace_back(blocker.message);
  Value::List phases;
  for (const PhasePlan& phase : situation.plan.phases()) {
    const GateDecision& gate = assessment.gates[phases.size()];
    phases.push_back(phase_json(situation, phase, assessment.standings[phases.size()].state)
                         .set("criteria", criteria_json(gate.criteria))
                         .set("approved_by", Value::list_of(gate.approved_by)));
  }
  Value::List decisions;
  for (const Entry& entry : history.decisions) decisions.push_back(decision_json(entry));
  return Value::Map{{"name", situation.plan.runbook().name},
                    {"verdict", word(assessment.call)},
                    {"summary", assessment.summary},
                    {"blockers", blockers},
                    {"events", situation.state.seq},
                    {"head", history.head},
                    {"phases", phases},
                    {"decisions", decisions},
                    {"owners", report::to_value(report::worksheet(situation))}};
}

std::string destination(const Invocation& invocation, bool markdown) {
  if (invocation.has("--output")) return invocation.text("--output");
  return fmt::format("{}{}.{}", invocation.folder == "." ? "" : invocation.folder + "/",
                     invocation.rehearsal ? "rehearsal-report" : "report", markdown ? "md" : "html");
}

// A no-go is a report like any other, so only a log that cannot be trusted makes this fail.
Exit write_report(const Invocation& invocation) {
  Session session(invocation, Session::Access::read);
  const bool run_alive = session.run_alive();
  session.ledger().refresh();
  State state;
  const report::History history = replay(session.ledger(), state);
  state.migration.rehearsal = state.migration.rehearsal || invocation.rehearsal;
  const Situation situation{session.plan(), state, now()};
  const report::Assessment assessment = report::assess(situation, history, run_alive);
  const report::Document document = report::compose(situation, history, assessment);

  const bool markdown =
      invocation.has("--format") ? invocation.text("--format") != "html" : invocation.text("--output").ends_with(".md");
  const std::string text = markdown ? report::to_markdown(document) : report::to_html(document);
  const std::string path = destination(invocation, markdown);
  const bool to_file = path != "-";
  if (to_file) write_file(path, text);
  if (invocation.json) {
    return answer(invocation,
                  report_json(situation, history, assessment).set(to_file ? "file" : "text", to_file ? path : text),
                  history.forgeries);
  }
  print(to_file ? fmt::format("wrote {}\n{}: {}\n", path, word(assessment.call), assessment.summary) : text);
  return answer(invocation, {}, history.forgeries);
}

}  // namespace

Command report_command() {
  return {"report",
          "Write go or no-go, every gate and every decision as one HTML or Markdown file",
          {{.name = "--format",
            .value = "FORMAT",
            .help = "html, unless the output's name ends in .md",
            .choices = {"html", "markdown", "md"}},
           {"-o,--output", "FILE", "Where to write it; - prints it (default: report.html or report.md in the folder)"}},
          {"migrate report", "migrate report --format markdown --output -"},
          write_report};
}

}  // namespace migrate::cli
