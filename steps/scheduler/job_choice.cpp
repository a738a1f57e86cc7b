#include "steps/scheduler/job_choice.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/flag.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "runbooks/model/item_rule.hpp"
#include "steps/scheduler/site_mapping.hpp"

namespace migrate::steps {
namespace {

bool is_of_the_wave(const Value& only, const Value& facts) {
  return only.is_null() ||
         std::ranges::any_of(rules_in(only), [&](const Value& rule) { return is_picked_by(rule, facts); });
}

std::string label_of(const Value& facts) {
  if (!facts["kind"].is_null()) return facts["id"].text();
  return fmt::format("job {} ({}) of {}", facts["id"].text(), facts["name"].text(), facts["owner"].text());
}

bool is_for_one_job(const Value& entry) {
  const std::string& from = entry["from"].text();
  return !from.empty() && !contains(from, "%x") && !contains(from, "%u");
}

// As in the names of Slurm's logs.
Value filled_in(const Value& folder, const Value& facts) {
  if (folder.is_null()) return folder;
  return SiteMapping{.text = {{"%x", facts["name"].text()}, {"%u", facts["owner"].text()}}}.rewritten(folder.text());
}

// Null when no entry picks the job.
Value settings_of(const Value& facts, const Value::List& entries) {
  Value settings;
  for (const Value& entry : entries) {
    if (!is_picked_by(entry, facts)) continue;
    if (settings.is_null()) settings = Value::Map{};
    for (const auto& [key, value] : entry.entries())
      if (settings[key].is_null()) settings.set(key, key == "from" || key == "to" ? filled_in(value, facts) : value);
  }
  return settings;
}

// A job that is requeued by its owner, or submitted again by a rollback, has another id, and is still the same job.
Value without_id(const Value& facts) {
  Value::Map rest = facts.entries();
  std::erase_if(rest, [](const auto& fact) { return fact.first == "id"; });
  return rest;
}

bool has_moved(const Value& entry, const Candidates& candidates) {
  return std::ranges::any_of(candidates.moved, [&](const Value& facts) { return is_picked_by(entry, facts); });
}

}  // namespace

Value::List rules_in(const Value& only) {
  Value::List rules = only.is_list() || only.is_null() ? only.items() : Value::List{only};
  for (Value& rule : rules)
    if (rule.is_scalar()) rule = Value(Value::Map{{"name", rule}});
  return rules;
}

Result<JobChoice> choose_jobs(const Candidates& candidates, const Value::List& entries, const Value& only) {
  const Value::List& running = candidates.running;
  JobChoice choice{.unused_rules = rules_in(only)};
  for (const Value& entry : entries) {
    if (!is_for_one_job(entry)) continue;
    Names labels;
    for (const Value& facts : running)
      if (is_picked_by(entry, facts)) labels.push_back(label_of(facts));
    if (labels.size() > 1)
      return Error{fmt::format("there are {} jobs for the folder {}: {}", labels.size(), entry["from"].text(),
                               join(labels, ", "))};
    if (labels.empty() && !has_moved(entry, candidates) && is_of_the_wave(only, entry)) choice.idle.push_back(entry);
  }
  for (const Value& facts : running) {
    const Value settings = settings_of(facts, entries);
    if (settings.is_null()) choice.unpicked.push_back(label_of(facts));
    if (settings.is_null() || parse_flag(settings["stays"].text()).value_or(false)) continue;
    std::erase_if(choice.unused_rules, [&](const Value& rule) { return is_picked_by(rule, facts); });
    if (!is_of_the_wave(only, facts)) {
      choice.for_other_waves.push_back(label_of(facts));
      continue;
    }
    const auto namesakes =
        std::ranges::count_if(running, [&](const Value& other) { return other["name"] == facts["name"]; });
    const bool needs_id = namesakes > 1 || !settings["id"].is_null();
    choice.jobs.push_back({facts["id"].text(), needs_id ? facts : without_id(facts), settings});
  }
  return choice;
}

Value list_of_jobs(const Value& given) {
  const auto measured = parse_json(given.text());
  return measured && measured->is_list() ? *measured : given;
}

}  // namespace migrate::steps
