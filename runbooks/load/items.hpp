#pragma once

#include "runbooks/load/surroundings.hpp"

// `for_each`, and the keys that say how its items are taken.
namespace migrate::load {

// `group` is the record of the step's group, or null. Follows the reading of the step's other keys.
void read_items(const Record& record, const Record* group, const StepNotes& notes, Step& step);

// Refuses the keys that belong on a group's steps.
void check_group(const Record& group);

// Gives each step with `for_each: ${{ steps.GROUP.done }}` the list of that group. Follows the settling of waves.
void inherit_lists(Draft& draft, Diagnostics& diagnostics);

}  // namespace migrate::load
