#include "runbooks/load/schema.hpp"

#include "base/text.hpp"
#include "base/yaml.hpp"
#include "runbooks/load/keys.hpp"

namespace migrate::load {
namespace {

using Map = Value::Map;

Value of_type(const char* type) { return Map{{"type", type}}; }
Value any_of(Value::List choices) { return Map{{"anyOf", std::move(choices)}}; }
Value list_of(Value item) { return Map{{"type", "array"}, {"items", std::move(item)}}; }
Value reference_to(std::string_view name) { return Map{{"$ref", "#/definitions/" + std::string(name)}}; }
Value own_keys() { return Map{{"^x-", true}}; }

class SchemaWriter {
 public:
  Value definitions = Map{{"scalar", Map{{"type", Value::list_of({"string", "number", "boolean"})}}},
                          {"lookup", Map{{"type", "string"}, {"pattern", R"(\$\{\{)"}}}};

  Value object(const Section& section) {
    Value properties;
    Value required = Value::List{};
    for (const Key& key : section.keys) {
      properties.set(std::string(key.name), property(key));
      if (key.traits & kRequired) required.push(key.name);
    }
    return Map{{"type", "object"},
               {"properties", std::move(properties)},
               {"required", std::move(required)},
               {"patternProperties", own_keys()},
               {"additionalProperties", false}};
  }

 private:
  Value one_section(const Key& key) {
    const Section& section = *key.section;
    if (!definitions.find(section.name)) {
      definitions.set(std::string(section.name), true);  // a group's steps refer back to it
      Value definition = object(section);
      definitions.set(std::string(section.name), std::move(definition));
    }
    Value::List forms{reference_to(section.name), reference_to("lookup")};
    for (const Key& inner : section.keys) {
      if (inner.name == section.shorthand) forms.push_back(shape(inner));
    }
    if (key.shape == Shape::named) forms.push_back(of_type("null"));
    if (key.shape == Shape::sections && (key.traits & kOrPath)) forms.push_back(of_type("string"));
    return any_of(std::move(forms));
  }

  Value shape(const Key& key) {
    Value scalar = reference_to("scalar");
    Value choices;
    switch (key.shape) {
      case Shape::scalar:
      case Shape::operand:
        for (const std::string_view choice : split_words(key.choices)) choices.push(number_or_text(choice));
        return choices.is_null() ? scalar : Map{{"enum", choices}};
      case Shape::flag:
        return Map{{"enum", Value::List{true, false, "yes", "no"}}};
      case Shape::shell:
        return Map{{"allOf", Value::List{scalar}}, {"not", reference_to("lookup")}};
      case Shape::scalars:
        return any_of({scalar, list_of(scalar)});
      case Shape::data:
        return of_type("array");
      case Shape::items:
        return any_of({of_type("array"), Map{{"type", "object"},
                                             {"properties", Map{{"hosts", any_of({scalar, list_of(scalar)})}}},
                                             {"required", Value::list_of({"hosts"})},
                                             {"additionalProperties", false}}});
      case Shape::patterns:
      case Shape::templates:
        return of_type("object");
      case Shape::variables:
        return Map{{"type", Value::list_of({"object", "string", "array"})}};
      case Shape::section:
        return one_section(key);
      case Shape::sections:
        return any_of({list_of(one_section(key)), one_section(key)});
      case Shape::named:
        break;
    }
    return Map{{"type", "object"}, {"patternProperties", own_keys()}, {"additionalProperties", one_section(key)}};
  }

  Value property(const Key& key) {
    Value::List forms{shape(key)};
    if (key.shape != Shape::shell) forms.push_back(key.traits & kOrPath ? of_type("string") : reference_to("lookup"));
    if (key.traits & kMayBeEmpty) forms.push_back(of_type("null"));
    return any_of(std::move(forms)).set("description", key.help);
  }
};

}  // namespace

Value runbook_schema() {
  SchemaWriter writer;
  Value schema = Map{{"$schema", "http://json-schema.org/draft-07/schema#"}, {"title", "migration.yaml"}};
  const Value top = writer.object(runbook_section());
  for (const auto& [key, value] : top.entries()) schema.set(key, value);
  return schema.set("definitions", std::move(writer.definitions));
}

}  // namespace migrate::load
