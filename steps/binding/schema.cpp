#include "steps/binding/schema.hpp"

#include "base/lists.hpp"
#include "runbooks/load/schema.hpp"
#include "steps/binding/roles.hpp"
#include "steps/framework/catalog.hpp"
#include "steps/framework/format.hpp"
#include "steps/framework/kind.hpp"

namespace migrate {
namespace {

using Map = Value::Map;

Value properties(Map entries) { return Map{{"properties", std::move(entries)}}; }

Value one_of(const std::vector<std::string>& names) {
  return Map{{"anyOf", Value::List{Map{{"enum", Value::list_of(names)}}, Map{{"$ref", "#/definitions/lookup"}}}}};
}

Value parameters_of(const steps::Kind& kind) {
  Map parameters;
  for (const steps::ParamSpec& spec : kind.params) {
    Value parameter = Map{{"description", spec.help}};
    if (!spec.fallback.is_null()) parameter.set("default", spec.fallback);
    if (!spec.choices.empty()) parameter.set("examples", Value::list_of(spec.choices));
    parameters.emplace_back(spec.name, std::move(parameter));
  }
  return properties(std::move(parameters))
      .set("description", kind.summary)
      .set("patternProperties", Map{{"^x-", true}})
      .set("additionalProperties", false);
}

}  // namespace

Value migration_schema() {
  Names uses = names_of(steps::all_kinds());
  append(uses, steps::role_names());
  Value::List rules{properties({{"uses", one_of(uses)}, {"parse", one_of(names_of(steps::all_formats()))}})};
  for (const steps::Kind& kind : steps::all_kinds()) {
    Value used = properties({{"uses", Map{{"const", kind.name}}}}).set("required", Value::list_of({"uses"}));
    rules.emplace_back(Map{{"if", std::move(used)}, {"then", properties({{"with", parameters_of(kind)}})}});
  }
  Value schema = load::runbook_schema();
  Value definitions = schema["definitions"];
  Value step = definitions["step"];
  return schema.set("definitions", definitions.set("step", step.set("allOf", std::move(rules))));
}

}  // namespace migrate
