#pragma once

#include <string_view>
#include <vector>

namespace migrate::load {

struct Section;

enum class Shape {
  scalar,
  flag,
  shell,      // text in which `${{` is an error
  scalars,    // a list; one scalar is a list of one
  data,       // a list of anything
  items,      // the same, or a list that is found, or {hosts: SELECTOR}
  patterns,   // a map of scalars
  templates,  // a map that keeps run-time references
  operand,    // what a `when` compares
  variables,  // read before everything else
  section,
  sections,  // a list; one map is a list of one
  named,     // a map from names to sections
};

enum KeyTrait : unsigned {
  kRequired = 1U << 0U,
  kMayBeEmpty = 1U << 1U,  // nothing written after it counts as absent
  kVital = 1U << 2U,       // dropping it weakens a check, so a null variable does not count as absent either
  kWords = 1U << 3U,       // for people; no part of a definition
  kOrPath = 1U << 4U,      // text is the path of a YAML file that holds the value
  kOfItem = 1U << 5U,      // it may look in `item`
  kInWaves = 1U << 6U,     // each of its sections is read once for each of its `waves`
};

struct Key {
  std::string_view name;
  Shape shape = Shape::scalar;
  std::string_view help;
  unsigned traits = 0;
  const Section* section = nullptr;
  std::string_view choices;  // separated by spaces
};

// The keys of one kind of map. The loader and the JSON Schema both follow these declarations.
struct Section {
  std::string_view name;
  std::vector<Key> keys;
  std::string_view shorthand;  // the key that a value other than a map stands for
};

const Section& runbook_section();

}  // namespace migrate::load
