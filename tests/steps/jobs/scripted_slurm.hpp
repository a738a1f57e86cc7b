#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "base/text.hpp"
#include "tests/steps/support/drive.hpp"

// Scripted answers of a Slurm cluster with the nodes n1 and n2, and of a job on it.
namespace migrate::steps::test::scripted {

// Rows are written with | between fields and ; between rows.
inline CommandResult table(std::string_view rows) {
  std::string out;
  for (const auto row : split(rows, ';'))
    if (!row.empty()) out += std::string(row) + "|\036\n";
  std::ranges::replace(out, '|', '\037');
  return printed(out);
}

struct Row {
  std::string state = "RUNNING";
  std::string id = "7";
  std::string listed_id;  // the id unless given
  std::string name = "llm";
  std::string comment = "(null)";
  std::string dependency = "(null)";
  std::string submitted_from = "login";
  std::string command = "/w/job.sh";
  int priority = 100;
  int restarts = 0;
  bool may_requeue = true;
  bool is_batch = true;
};

inline std::string job(const Row& row = {}) {
  return fmt::format("{}|{}|None|ana|{}|2|{}|{}|{}|train|{}|{}|{:d}|{:d}|{}|{}|/w|/w/out|/w/out|{};", row.id, row.state,
                     row.state == "PENDING" ? "" : "n[1-2]", row.comment, row.name,
                     row.listed_id.empty() ? row.id : row.listed_id, row.priority, row.restarts, row.may_requeue,
                     row.is_batch, row.dependency, row.submitted_from, row.command);
}

inline const std::string kHeld = job({.state = "PENDING", .priority = 0, .restarts = 1});
inline const std::string kRequeued = job({.state = "PENDING", .restarts = 1});
inline const std::string kRestarted = job({.restarts = 1});
inline const std::string kReleasedRow = "7|RUNNING|None|ana|n[1-2]|2|(null)|llm";  // as the first release listed a job

struct Site {
  std::string partition = "up";
  std::string first_node = "idle|gpu:8|none";
  std::string second_node = "idle|gpu:8|none";
  std::string reservation;
};

inline const Site kClosed{.partition = "down", .reservation = "migrate-RESERVED"};

inline CommandResult cluster(std::string_view jobs, const Site& site = {}) {
  const auto reservation = fmt::format("ReservationName={} StartTime=x Nodes=n[1-2] NodeCnt=2\n", site.reservation);
  return printed_sections(
      {{"jobs", table(jobs)},
       {"partitions", table(fmt::format("train|{}|n[1-2]", site.partition))},
       {"nodes", table(fmt::format("n1|{};n2|{}", site.first_node, site.second_node))},
       {"reservations", printed(site.reservation.empty() ? "No reservations in the system\n" : reservation)}});
}

inline CommandResult tool(std::string out) { return printed_sections({{"tool", printed(std::move(out))}}); }

inline CommandResult log_of(const std::vector<int>& steps) {
  std::string text;
  for (const int step : steps)
    text += fmt::format(" iteration {}/ 900 | elapsed time per iteration (ms): 10.0 | lm loss: 2.5 |\\n", step);
  return printed(fmt::format(R"({{"files": ["/w/out"], "text": "{}"}})", text));
}

inline std::string rank_on(std::string_view node, std::string_view caught = "00020200") {
  return fmt::format(
      "process\t{0}\t0\t20\t10\t999\t{1}\t\tpython3,\t/\t\t\t1 2\tpython3\t/bin/python3\tt.py\nend\t{0}\n", node,
      caught);
}

// A folder whose one checkpoint was written at `time`.
inline CommandResult listing(int time, std::string_view stamp, std::string_view unfinished = "") {
  return printed(fmt::format(R"({{"path": "", "now": "999", "candidates": [{{"path": "/c/{0}", "stamp": "{1}",
                                 "oldest": "{0}", "newest": "{0}", "number": "{0}", "unfinished": [{2}]}}]}})",
                             time, stamp, unfinished));
}

inline const CommandResult kOld = listing(100, "s");
inline const CommandResult kNew = listing(200, "s");
inline const char* const kNoPowerSaving = "SuspendProgram = (null)\nSuspendTime = INFINITE\n";

// For each key, its answers in turn; the last repeats. Any other tool succeeds silently.
using Answers = std::map<std::string, std::vector<CommandResult>>;

// What is recorded of each job. `script` is JSON text.
inline CommandResult record_of(const Names& ids, std::string_view script = "#!/bin/sh") {
  NamedResults sections{{"cluster", printed("c")}};
  for (const auto& id : ids) {
    const auto report =
        fmt::format(R"({{"owner": {{}}, "script": "{}", "details": "JobId={} JobState={}\n WorkDir=/w"}})", script, id,
                    id == "7" ? "RUNNING" : "PENDING Dependency=afterok:7(unfulfilled)");
    append(sections, {{"owner " + id, printed("ana")}, {"job " + id, printed(report)}});
  }
  return printed_sections(sections);
}

inline Responder answering(Answers answers) {
  answers.merge(Answers{
      {"record", {record_of({"7"})}},
      {"submit-7", {tool(R"({"done": "submit", "id": "9"})")}},
      {"processes", {tool(rank_on("n1") + rank_on("n2"))}},
      {"srun", {tool("sent n1 20\nsent n2 20\n")}},
      {"list", {kOld}},
      {"survey", {kNew}},
      {"structure", {printed(R"({"path": "/c/200", "stamp": "s", "files": 1, "steps": [200], "problems": []})")}},
      {"log", {log_of({230})}},
      {"config", {tool(kNoPowerSaving)}},
      {"partitions", {tool("PartitionName=train AllocNodes=ALL Nodes=n[1-2] State=UP\n")}}});
  return [answers = std::move(answers)](const Command& command) {
    const auto dash = command.key.rfind('-');
    const auto found = answers.find(command.key.substr(0, dash));
    if (found == answers.end()) return tool("");
    return found->second[std::min(std::stoul(command.key.substr(dash + 1)), found->second.size()) - 1];
  };
}

// Slurm's listings in turn.
inline Answers states(const std::vector<std::string>& listings, Answers more = {}) {
  for (const auto& jobs : listings) more["state"].push_back(cluster(jobs));
  return more;
}

// The commands that change something: scontrol's and scancel's words, and the others' keys.
inline std::string changes(const Outcome& outcome) {
  std::string text;
  for (const auto& command : outcome.commands) {
    const auto words = env_of(command, "WORDS");
    if (command.effect != Effect::read) text += (words.starts_with("sc") ? words : command.key) + "\n";
  }
  std::erase(text, '\'');
  return text;
}

inline Outcome run(const Trial& trial, Answers answers) { return drive(trial, answering(std::move(answers))); }

inline Outcome undo(const Trial& trial, const std::vector<Results>& forward, Answers answers) {
  return drive_undo(trial, forward, one_by_one(answering(std::move(answers))));
}

inline Trial trial(std::string kind, std::string with) {
  return {.kind = std::move(kind), .with = std::move(with), .hosts = "login"};
}

}  // namespace migrate::steps::test::scripted
