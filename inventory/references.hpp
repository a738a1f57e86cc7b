#pragma once

#include <string>

#include "base/value.hpp"

namespace migrate {

// A host's variables with each plain `{{ name }}` filled in, and without the wrapper of Ansible's unsafe texts, which
// are never templates. A text that holds any other template, or names what is not known, stays as it was written.
Value::Map with_references_resolved(const std::string& host, Value::Map variables);

// The text inside {"__ansible_unsafe": TEXT}; null for any other value.
const Value* unsafe_text(const Value& value);

}  // namespace migrate
