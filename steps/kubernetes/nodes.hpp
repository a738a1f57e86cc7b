#pragma once

#include <string>

#include "steps/kubernetes/kubectl.hpp"

// Kubernetes keeps no reason with a cordoned node, so an annotation says which cordons are migrate's to lift.
namespace migrate::steps::kubernetes {

inline const std::string kCordonMark = "migrate/cordoned";

// All of them. An undo finds an attempt's first reading under the same `key`.
Value::List read_nodes(Procedure& procedure, std::string key = "nodes");
std::vector<Value::List> nodes_first_read(Procedure& procedure, const std::string& key = "nodes");  // by each attempt
const Value* find_node(const Value::List& nodes, std::string_view name);                            // null for none
Names node_names_in(const Params& params);                                                          // of `nodes`

std::int64_t allocatable_gpus(const Value& node);
inline bool has_gpus(const Value& node) { return allocatable_gpus(node) > 0; }
bool is_cordoned(const Value& node);
bool is_cordoned_for(const Value& node, std::string_view reason);
bool is_quarantined(const Value& node);

Value cordoning(const std::string& reason);
Value uncordoning();
// Patches those nodes, and reads them back.
void patch_nodes(Procedure& procedure, std::string key, const Names& names, const Value& patch);

// Those of them that migrate closed for the move; not one that is quarantined, or that someone else cordoned.
void reopen_nodes(Procedure& procedure, const Names& names);

ParamSpec nodes_param(std::string help, bool required);

}  // namespace migrate::steps::kubernetes
