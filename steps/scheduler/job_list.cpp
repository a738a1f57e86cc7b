#include "steps/scheduler/job_list.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/json.hpp"
#include "base/text.hpp"
#include "runbooks/model/item_rule.hpp"
#include "steps/scheduler/site_mapping.hpp"

namespace migrate::steps {
namespace {

// The jobs are weeks from moving then, so what cannot be told yet holds nothing up.
bool is_early(const Params& params) { return params.flag("early"); }

std::string plain_folder(std::string path) {
  for (std::size_t dot = path.find("/./"); dot != std::string::npos; dot = path.find("/./")) path.erase(dot, 2);
  while (path.size() > 1 && path.ends_with('/')) path.pop_back();
  return path;
}

std::string mapped_folder(Procedure& procedure, const Value& settings, const std::string& from) {
  const Value& given = settings["mapping"].is_null() ? procedure.params().value("mapping") : settings["mapping"];
  return procedure.need(read_site_mapping(given, {}), "Mend `mapping`.").rewritten(from);
}

Value with_folders(Procedure& procedure, Value item, const Value& settings, const std::string& from) {
  item.set("from", plain_folder(from));
  return item.set(
      "to", plain_folder(settings["to"].is_null() ? mapped_folder(procedure, settings, from) : settings["to"].text()));
}

// Nothing for a job that cannot move.
std::optional<Value> item_for(Procedure& procedure, const PickedJob& picked, const Told& job) {
  const Params& params = procedure.params();
  const std::string& label = job.label;
  const bool is_described = !picked.settings["from"].is_null();
  if (job.is_interactive && !is_described) {
    procedure.report(Severity::warning, label + " is interactive, and does not move", "Its owner must start it again.");
    return std::nullopt;
  }
  const auto& told = job.trainer;
  const std::string told_folder = plain_folder(told ? told->folder.value_or("") : "");
  const std::string from = is_described ? plain_folder(picked.settings["from"].text()) : told_folder;
  if (from.empty()) {
    procedure.report(is_early(params) ? Severity::warning : Severity::error,
                     label + " does not show where it saves its checkpoints",
                     "Give it an entry in `jobs` that has `from`, or one that has `stays: true`.");
    return std::nullopt;
  }
  if (!told_folder.empty() && !is_within(told_folder, from) && !is_within(from, told_folder))
    procedure.report(Severity::warning,
                     fmt::format("{} seems to save in {}, and its entry says {}", label, told_folder, from),
                     "Check its `from`: a job that saves elsewhere is stopped in vain.");
  std::string trainer = picked.settings["trainer"].text();
  if (trainer.empty()) trainer = told && !is_described ? told->trainer : params.text("trainer");
  Value item = with_folders(procedure, picked.facts, picked.settings, from);
  item.set("trainer", trainer);
  item.set("gpus", job.gpus);
  procedure.report(Severity::note, fmt::format("{}: {}, from {} to {}", label, trainer, from, item["to"].text()));
  return item;
}

// Two copies into one folder would each take the other's files for leftovers.
void refuse_shared_folders(Procedure& procedure, const Value::List& items) {
  for (auto one = items.begin(); one != items.end(); ++one) {
    for (auto other = items.begin(); other != one; ++other) {
      const std::string& ours = (*one)["to"].text();
      const std::string& theirs = (*other)["to"].text();
      if (!is_within(ours, theirs) && !is_within(theirs, ours)) continue;
      procedure.report(Severity::error,
                       fmt::format("{} and {} would both be copied to {}", (*other)["name"].text(),
                                   (*one)["name"].text(), std::max(ours, theirs)),
                       "Give each an entry in `jobs`, with folders of its own.");
    }
  }
}

// With waves it may have moved, and its owner may have cancelled what was held here.
void report_idle(Procedure& procedure, const Value& entry, const std::string& where_to_look) {
  const Params& params = procedure.params();
  const bool is_asked_for = !params.has("wave") || params.has("only");
  procedure.report(is_asked_for ? Severity::error : Severity::warning,
                   fmt::format("no job is running for the entry {}", to_json(rule_in(entry))),
                   where_to_look + " If there is none to move, take it out of `jobs`.");
}

}  // namespace

void list_choice(Procedure& procedure, const JobChoice& choice, const std::vector<Told>& told,
                 const std::string& where_to_look) {
  const Params& params = procedure.params();
  Value::List items;
  for (std::size_t index = 0; index < choice.jobs.size(); ++index)
    if (auto item = item_for(procedure, choice.jobs[index], told.at(index))) items.push_back(std::move(*item));
  for (const Value& entry : choice.idle) {
    is_early(params) ? items.push_back(with_folders(procedure, rule_in(entry), entry, entry["from"].text()))
                     : report_idle(procedure, entry, where_to_look);
  }
  refuse_shared_folders(procedure, items);
  if (!choice.unpicked.empty())
    procedure.report(Severity::warning, "no entry picks " + first_few(choice.unpicked),
                     "Those that are to move need one in `jobs`.");
  for (const Value& rule : choice.unused_rules)
    procedure.report(Severity::warning, fmt::format("the wave's rule {} fits no running job of `jobs`", to_json(rule)),
                     "Check its spelling.");
  if (!choice.for_other_waves.empty())
    procedure.report(Severity::note, "left for other waves: " + first_few(choice.for_other_waves));
  procedure.stop_if_failed();
  if (items.empty() && !is_early(params))
    procedure.fail("no running job is picked",
                   where_to_look + " Compare that with `jobs` and `only`. A wave with nothing to move can be removed.");
  procedure.measure("count", static_cast<double>(items.size()));
  procedure.measure("jobs", to_json(std::move(items)));
}

std::optional<Error> check_choice_params(const Params& params) {
  const Value& entries = params.value("jobs");
  if (!entries.is_list() || !std::ranges::all_of(entries.items(), &Value::is_map))
    return Error{"'jobs' must be a list of maps, such as {name: pretrain} or {account: vision}"};
  for (const Value& entry : entries.items()) {
    if (rule_in(entry).entries().empty())
      return Error{fmt::format("the entry {} needs one of {}", excerpt_of(to_json(entry)), join(kRuleKeys, ", "))};
  }
  for (const Value& rule : rules_in(params.value("only"))) {
    if (!rule.is_map()) return Error{"a wave's jobs are names, or maps such as {owner: ana}"};
    for (const auto& [key, value] : rule.entries())
      if (!has(kRuleKeys, key))
        return Error{fmt::format("a wave picks jobs by {}, and not by '{}'.{}", join(kRuleKeys, ", "), key,
                                 did_you_mean(key, kRuleKeys))};
  }
  if (const auto mapping = read_site_mapping(params.value("mapping"), {}); !mapping) return mapping.error();
  return trainers::check_trainers(params);
}

std::vector<ParamSpec> choice_params() {
  return {
      {.name = "jobs",
       .type = ParamType::data,
       .help =
           "entries that pick jobs by name, id, owner, account, partition, namespace and kind, and may give from, to, "
           "trainer or stays",
       .required = true},
      {.name = "only", .type = ParamType::data, .help = "a wave's rule, or a list of them, which a job must fit too"},
      {.name = "wave", .help = "its name; without `only`, an entry whose job does not run is then a warning"},
      {.name = "early",
       .type = ParamType::flag,
       .help = "for a copy ahead of time: also list the entries whose jobs do not run",
       .fallback = false},
      {.name = "mapping",
       .type = ParamType::data,
       .help = "as for submitting a job; it gives `to` where no entry does"},
      {.name = "trainer", .help = "for an entry that has `from` and no trainer", .fallback = "custom"},
      trainers::trainers_param()};
}

std::vector<MetricSpec> choice_metrics() {
  return {{.name = "count", .help = "the jobs that are picked"},
          {.name = "jobs",
           .help = "for `for_each`: maps of what entries pick by, from, to, trainer, gpus, and id "
                   "where names repeat",
           .is_list = true}};
}

}  // namespace migrate::steps
