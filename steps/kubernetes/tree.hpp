#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "base/lists.hpp"
#include "base/value.hpp"

// Reads and rewrites the trees that Kubernetes' objects are.
namespace migrate::steps::kubernetes {

using Path = Names;  // of keys; they may hold dots, as labels do

Path path_of(std::string_view dotted);
const Value& at(const Value& tree, std::string_view dotted);  // null where there is none
Value nested(const Path& path, Value leaf);

// As the API server applies a merge patch: maps are merged, null removes, and all else replaces.
Value merged(const Value& tree, const Value& patch);
bool shows(const Value& tree, const Value& patch);  // whether that patch would change nothing

// Offers each map to `change`, the inner ones first, with the keys that lead to it. A list adds no key.
Value with_maps_changed(const Value& tree, const std::function<Value(const Path&, Value)>& change);
void visit_maps(const Value& tree, const std::function<void(const Path&, const Value&)>& visit);
Value with_texts_changed(const Value& tree, const std::function<std::string(const std::string&)>& change);

// A line for each value that differs: "- PATH: OLD" and "+ PATH: NEW".
Names difference(const Value& before, const Value& after);

const std::string& name_of(const Value& object);
const std::string& namespace_of(const Value& object);
const std::string& uid_of(const Value& object);
const std::string& annotation_of(const Value& object, std::string_view key);
Value annotating(const std::string& key, Value text);  // a patch; null removes it
// The condition of that type, if it is True; else null.
const Value& condition_of(const Value& object, std::string_view type);
const Value& controller_of(const Value& object);  // its owner reference; null for none
std::string selector_of(const Value& labels);     // "a=b,c=d"

}  // namespace migrate::steps::kubernetes
