#pragma once

#include <string>
#include <vector>

#include "orchestrator/engine/plan/plan.hpp"

// What a `for_each` item is known by, and what a step takes from it.
namespace migrate::engine {

std::vector<Item> items_of(const Value::List& values);
std::vector<Item> recorded_items(const Texts& definition);  // none for a list that is found

// As AttemptStarted::item_value holds it: the same text however the file orders or quotes it.
std::string stored_value(const Item& item);
Item item_from_record(const std::string& key, const std::string& stored);

// The parts of the item that the step looks up, as text. Items that give the same text are the same work to it.
std::string values_used(const StepPlan& step, const Value& item);

}  // namespace migrate::engine
