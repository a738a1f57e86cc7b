#include "steps/slurm/job_record.hpp"

#include <fmt/core.h>

#include "base/json.hpp"
#include "base/pattern.hpp"
#include "base/text.hpp"
#include "base/value.hpp"

namespace migrate::steps::slurm {
namespace {

// The fields that are stored as they are, by their names in the JSON.
const std::vector<std::pair<const char*, std::string JobRecord::*>> kTexts{{"cluster", &JobRecord::cluster},
                                                                           {"id", &JobRecord::id},
                                                                           {"name", &JobRecord::name},
                                                                           {"workdir", &JobRecord::workdir},
                                                                           {"script_path", &JobRecord::script_path},
                                                                           {"submit_folder", &JobRecord::submit_folder},
                                                                           {"all_tasks", &JobRecord::all_tasks},
                                                                           {"script", &JobRecord::script}};
const std::vector<std::pair<const char*, Names JobRecord::*>> kLists{
    {"arguments", &JobRecord::arguments},     {"running_tasks", &JobRecord::running_tasks},
    {"search_path", &JobRecord::search_path}, {"step_logs", &JobRecord::step_logs},
    {"images", &JobRecord::images},           {"paths", &JobRecord::paths},
    {"caveats", &JobRecord::caveats},         {"after_training", &JobRecord::after_training}};

Value stored(const Owner& owner) {
  Value::List groups;
  for (const auto& group : owner.groups) groups.emplace_back(Value::Map{{"name", group.name}, {"gid", group.gid}});
  return Value::Map{
      {"name", owner.name}, {"uid", owner.uid}, {"home", owner.home}, {"shell", owner.shell}, {"groups", groups}};
}

Value stored(const Dependency& dependency) {
  Names parts;
  for (Condition condition : dependency.conditions) {
    const bool failed = std::exchange(condition.failed, false);
    parts.push_back(Dependency{{condition}}.text() + (failed ? "(failed)" : ""));
  }
  return join(parts, dependency.any ? "?" : ",");
}

Value stored(const JobRecord& record) {
  Value value;
  for (const auto& [key, field] : kTexts) value.set(key, record.*field);
  for (const auto& [key, field] : kLists) value.set(key, Value::list_of(record.*field));
  Value::List components;
  for (const auto& options : record.components) components.push_back(Value::list_of(words_of(options)));
  value.set("components", components);
  value.set("owner", stored(record.owner));
  value.set("running", record.running);
  value.set("dependent", record.dependent);
  if (record.departed) value.set("departed", true);
  value.set("dependency", stored(record.dependency));
  value.set("environment", Value::Map(record.environment.begin(), record.environment.end()));
  return value;
}

Result<JobRecord> read_record(const Value& value) {
  static const Pattern job_id(R"(\A\d+(_\d+)?\z)");
  JobRecord record{.owner = read_owner(value["owner"]),
                   .running = value["running"].text() == "true",
                   .dependent = value["dependent"].text() == "true",
                   .departed = value["departed"].text() == "true"};
  for (const auto& [key, field] : kTexts) record.*field = value[key].text();
  for (const auto& [key, field] : kLists) record.*field = value[key].texts();
  if (!job_id.found_in(record.id) || record.owner.name.empty() || value["components"].items().empty())
    return Error{"a job in it lacks its id, its owner or its options"};
  record.components.clear();
  for (const auto& words : value["components"].items()) record.components.push_back(read_options(words.texts()));
  for (const auto& [name, text] : value["environment"].entries()) record.environment.emplace_back(name, text.text());
  auto dependency = read_dependency(value["dependency"].text());
  if (!dependency) return dependency.error();
  record.dependency = std::move(*dependency);
  return record;
}

}  // namespace

void JobRecord::set_variable(const std::string& variable, const std::string& value) {
  std::erase_if(environment, [&](const auto& own) { return own.first == variable; });
  environment.emplace_back(variable, value);
}

Owner read_owner(const Value& value) {
  Owner owner{value["name"].text(), value["uid"].text(), value["home"].text(), value["shell"].text()};
  for (const auto& group : value["groups"].items()) owner.groups.push_back({group["name"].text(), group["gid"].text()});
  return owner;
}

std::string to_text(const std::vector<JobRecord>& records) {
  Value::List jobs;
  for (const auto& record : records) jobs.push_back(stored(record));
  return to_json(Value::Map{{"jobs", jobs}});
}

Result<std::vector<JobRecord>> parse_records(std::string_view text) {
  const auto refuse = [](std::string_view why) {
    return Error{fmt::format("'record' is not the metric `record` of a slurm.jobs step: {}", why)};
  };
  const auto value = parse_json(text);
  if (!value || !(*value)["jobs"].is_list()) return refuse("it holds no list of jobs");
  std::vector<JobRecord> records;
  for (const auto& job : (*value)["jobs"].items()) {
    auto record = read_record(job);
    if (!record) return refuse(record.error().message);
    records.push_back(std::move(*record));
  }
  return records;
}

}  // namespace migrate::steps::slurm
