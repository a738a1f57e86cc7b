#include "steps/checkpoint/survey.hpp"

#include <algorithm>

#include "base/json.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "steps/checkpoint/host_program.hpp"
#include "steps/checkpoint/listing.py.hpp"
#include "steps/checkpoint/survey.py.hpp"

namespace migrate::steps::checkpoint {
namespace {

using trainers::CheckpointLayout;

constexpr std::string_view kTask = "%a";

const std::string& survey_script() {
  static const std::string script = bundled_reader(
      {{"listing", embedded::steps_checkpoint_listing_py}, {"survey", embedded::steps_checkpoint_survey_py}});
  return script;
}

Variables survey_env(const std::string& path, Variables env = {}) {
  env.emplace_back("CHECKPOINT", path);
  append(env, paths_to_read({path + "/*"}, Reach::paths_alone));
  return env;
}

// Where the trainer is not known, any shipped trainer's tracker or mark of an unfinished save counts if it is found.
Value described(const CheckpointLayout& layout) {
  static const auto shipped = *trainers::all_profiles({});
  const bool known = layout.picks != trainers::Picks::unknown;
  Words incomplete;
  Value trackers = Value::List{};
  const auto honour = [&](const CheckpointLayout& other) {
    for (const auto& mark : other.incomplete)
      if (!has(incomplete, mark)) incomplete.push_back(mark);
    if (!other.tracker.empty())
      trackers.push(Value::Map{{"file", other.tracker}, {"patterns", Value::list_of(other.patterns)}});
  };
  honour(layout);
  if (!known)
    for (const auto& profile : shipped) honour(profile.checkpoint);
  return Value::Map{{"patterns", Value::list_of(layout.patterns)},
                    {"complete", Value::list_of(layout.complete)},
                    {"incomplete", Value::list_of(incomplete)},
                    {"trackers", trackers},
                    {"known", known}};
}

FileTime time_in(const Value& value) { return std::max<FileTime>(0, parse_integer(value.text()).value_or(0)); }

}  // namespace

const Candidate* Survey::find(const std::string& path) const {
  const auto found = std::ranges::find(candidates, path, &Candidate::path);
  return found == candidates.end() ? nullptr : &*found;
}

std::vector<const Candidate*> Survey::by_number() const {
  std::vector<const Candidate*> order;
  order.reserve(candidates.size());
  for (const Candidate& candidate : candidates) order.push_back(&candidate);
  return order;
}

std::vector<const Candidate*> Survey::by_date() const {
  auto order = by_number();
  std::ranges::stable_sort(order, std::greater{}, &Candidate::newest);
  return order;
}

Duration Survey::age_of(const Candidate& candidate) const {
  return std::chrono::duration_cast<Duration>(std::chrono::nanoseconds(std::max<FileTime>(0, now - candidate.newest)));
}

Command survey_command(const std::string& path, const CheckpointLayout& layout) {
  return {
      .key = "survey", .script = survey_script(), .env = survey_env(path, {{"LAYOUT", to_json(described(layout))}})};
}

Survey read_survey(const Value& report) {
  Survey survey{.now = time_in(report["now"])};
  for (const Value& listed : report["candidates"].items()) {
    survey.candidates.push_back({.path = listed["path"].text(),
                                 .number = parse_integer(listed["number"].text()),
                                 .stamp = listed["stamp"].text(),
                                 .oldest = time_in(listed["oldest"]),
                                 .newest = time_in(listed["newest"]),
                                 .unfinished = printable_texts(listed["unfinished"])});
  }
  if (survey.find(report["path"].text()) != nullptr) survey.named = report["path"].text();
  if (const Value& tracker = report["tracker"]; !tracker["file"].is_null())
    survey.tracker = {tracker["file"].text(), printable(tracker["text"].text()), tracker["names"].text()};
  return survey;
}

Survey take_survey(Procedure& procedure, const std::string& path, const CheckpointLayout& layout) {
  return read_survey(read_report(procedure, procedure.run(survey_command(path, layout))));
}

bool is_per_task(std::string_view path) { return contains(path, kTask); }

Words array_tasks_in(Procedure& procedure, const std::string& path) {
  if (!is_per_task(path)) return {};
  const auto& result = procedure.run({.key = "tasks", .script = survey_script(), .env = survey_env(path)});
  return read_report(procedure, result)["tasks"].texts();
}

std::string path_of_task(std::string path, const std::string& task) {
  return replace_all(std::move(path), kTask, task);
}

ParamSpec path_param(std::string name) {
  return {.name = std::move(name),
          .help =
              "one checkpoint's file or folder, a pattern such as /ckpt/step-*, or with `trainer` the folder of "
              "the job's checkpoints; %a stands for each task of an array",
          .required = true};
}

}  // namespace migrate::steps::checkpoint
