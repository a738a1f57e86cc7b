#include "runbooks/load/items.hpp"

#include <fmt/core.h>

#include <map>
#include <set>

#include "base/text.hpp"
#include "runbooks/load/item_defaults.hpp"
#include "runbooks/load/shares.hpp"

namespace migrate::load {
namespace {

Value::List read_written_items(const Record& record, const StepNotes& notes) {
  const Value::List& items = record.data("for_each").items();
  // One item, so that the step is recorded as skipped.
  if (items.empty() && notes.switched_off) return {Value("")};
  if (items.empty() && !record.is_broken("for_each") && !record.flag("allow_empty")) {
    record.error("for_each", "'for_each' has no items, so the step would pass without doing anything",
                 "List some, or switch the step off with a 'when' on a variable.");
  }
  std::set<std::string> seen;
  for (const Value& item : items) {
    const std::string text = describe({item});
    if (item.is_null()) record.error("for_each", "an item of 'for_each' has no value");
    if (!seen.insert(text).second) record.error("for_each", fmt::format("duplicate item '{}' in 'for_each'", text));
  }
  return items;
}

void read_list(const Record& record, const StepNotes& notes, Step& step) {
  ItemSource& source = step.item_source;
  source.place = record.place_of("for_each");
  source.allow_empty = record.flag("allow_empty");
  step.parallel = record.count("parallel").value_or(1);
  step.for_each.emplace();
  if (const Template* lookup = record.lookup("for_each")) {
    const auto& reference = std::get<Reference>(lookup->node);
    source.found = MetricName{reference.path[0], reference.path[1], source.place};
  } else if (record.data("for_each").is_map()) {
    source.hosts = record.data("for_each")["hosts"].text();
    if (trim(source.hosts).empty()) record.error("for_each", "'hosts' needs a selector");
  } else {
    step.for_each = read_written_items(record, notes);
  }
}

Group read_group(const Record& record) {
  Group group{.id = record.text("id"),
              .title = record.text("title"),
              .batch = read_batch(record),
              .max_failures = record.parsed("max_failures", parse_share),
              .undoes_failures = record.text("on_failure").starts_with("undo"),
              .undoes_earlier = record.text("on_failure") == "undo_earlier",
              .leave_behind = record.parsed("leave_behind", parse_share)};
  if (!group.undoes_failures && !record.is_broken("on_failure")) {
    record.refuse({"leave_behind"}, "goes only with 'on_failure: undo': an item is left behind once it is undone");
  }
  return group;
}

// A step's definition holds all that its group says of it.
void add_to_definition(const Record& group, Fields& definition) {
  definition["group"] = group.text("id");
  for (const char* key : {"for_each", "when", "allow_empty", "parallel"}) {
    if (group.has(key)) definition[key] = stable_text(*group.find(key));
  }
  for (const std::string key : {"batch", "max_failures", "on_failure", "leave_behind"}) {
    if (group.has(key)) definition["group." + key] = stable_text(*group.find(key));
  }
}

void check_member(const Record& record, const Step& step) {
  record.refuse({"manual"}, "cannot be in a group: a person's word is given once, not for each item");
  if (step.group->undoes_failures && step.irreversible) {
    record.refuse({"irreversible"}, "does not go with 'on_failure: undo', which could not cross it");
  }
  for (const Criterion& expectation : step.expect) {
    const auto* comparison = std::get_if<Comparison>(&expectation.test);
    if (comparison == nullptr || !comparison->same) continue;
    record.diagnostics().error(expectation.place, "'same' cannot be expected where items do not wait for each other",
                               "Make it a criterion of the gate.");
  }
}

void inherit_list(Step& step, const Step& giver) {
  const std::string group = step.item_source.found->step;
  step.for_each = giver.for_each;
  step.item_source.found = giver.item_source.found;
  step.item_source.hosts = giver.item_source.hosts;
  step.item_source.done_by = giver.item_source.done_by;
  step.item_source.done_by.push_back(group);
  // So that an edit to an item is followed here as it is there.
  step.definition["done by"] = step.definition["for_each"];
  step.definition["for_each"] = giver.definition.contains("for_each") ? giver.definition.at("for_each") : "";
}

}  // namespace

void read_items(const Record& record, const Record* group, const StepNotes& notes, Step& step) {
  record.refuse({"on_failure", "leave_behind"}, "goes only on a group, which has 'for_each' and 'steps'");
  if (group != nullptr) {
    record.refuse({"for_each", "item_defaults", "item_entries", "allow_empty", "parallel"},
                  "goes on the group, not on one of its steps");
    read_list(*group, notes, step);
    step.group = read_group(*group);
    add_to_definition(*group, step.definition);
  } else if (record.has("for_each")) {
    read_list(record, notes, step);
    if (step.item_hosts) {
      step.group = Group{step.id, step.title, std::exchange(step.batch, {}), std::exchange(step.max_failures, {})};
    }
  } else if (!record.broken) {
    record.refuse({"parallel", "allow_empty"}, "goes only with 'for_each'");
    if (step.item_hosts) record.error("hosts", "'item' needs a 'for_each' in this step");
  }
  if (step.group) check_member(record, step);
  apply_item_defaults(group != nullptr ? *group : record, step);
}

void check_group(const Record& group) {
  static const Names own{"id",           "title", "steps",       "for_each",     "item_defaults",
                         "allow_empty",  "when",  "parallel",    "max_failures", "on_failure",
                         "leave_behind", "batch", "item_entries"};
  for (const Field& field : group.fields()) {
    if (!has(own, field.key->name)) group.refuse({field.key->name}, "goes on a group's steps, not on the group");
  }
  if (!group.has("for_each") && !group.broken) {
    group.error("steps", "a group needs 'for_each'", "Without items, list its steps in the phase itself.");
  }
  if (group.records("steps").empty() && !group.is_broken("steps")) group.error("steps", "this group has no steps");
  for (const Record& step : group.records("steps")) {
    step.refuse({"steps"}, "cannot be in a group: groups do not nest");
    if (group.has("when")) step.refuse({"when"}, "is given by the group already; write it on each step instead");
  }
}

void inherit_lists(Draft& draft, Diagnostics& diagnostics) {
  std::map<std::string, const Step*> givers;  // by group
  for (Phase& phase : draft.runbook.phases) {
    for (Step& step : phase.steps) {
      const auto& found = step.item_source.found;
      const auto giver = found ? givers.find(found->step) : givers.end();
      if (giver != givers.end() && found->metric == "done") {
        if (step.group && step.group->id == giver->first) {
          diagnostics.error(found->place, "a group cannot take the list of what it has done itself");
        }
        inherit_list(step, *giver->second);
      }
      if (step.group && step.group->undoes_earlier && step.item_source.done_by.empty() && draft.all_steps_read) {
        diagnostics.error(step.item_source.place, "'on_failure: undo_earlier' needs an earlier group's items",
                          "Write for_each: ${{ steps.GROUP.done }}.");
      }
      if (step.group) givers.emplace(step.group->id, &step);
    }
  }
}

}  // namespace migrate::load
