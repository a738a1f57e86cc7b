#pragma once

#include "steps/traffic/table.hpp"

// Each function gives the table with other weights, and refuses any under which no target would get a request.
namespace migrate::steps::traffic {

// Gives the new side `percent` of the requests. The old targets keep the proportions that they have in `found`; the
// new ones take those of their router's file, or else share alike.
Result<Table> with_share(Table table, const Table& found, int percent);

Result<Table> as_found(Table table, const Table& found);

// As found, unless the new side had requests even then.
Result<Table> all_on_old_side(Table table, const Table& found);

}  // namespace migrate::steps::traffic
