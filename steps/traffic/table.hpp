#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/lists.hpp"
#include "base/result.hpp"
#include "steps/framework/measurement.hpp"

namespace migrate::steps::traffic {

enum class Side { old_side, new_side };
constexpr Side other_than(Side side) { return side == Side::old_side ? Side::new_side : Side::old_side; }
inline std::string name_of(Side side) { return side == Side::old_side ? "old" : "new"; }

enum class Health { up, down, switched_off };

// A server, or a backend of a route.
struct Target {
  std::string name;
  Side side = Side::old_side;
  int weight = 0;
  Health health = Health::up;
  std::optional<int> after_reload;  // the weight in its router's file, where there is one
  std::size_t position = 0;         // among the backends of its rule
};

// Targets that share requests by their weights: a backend of one HAProxy, or a rule of a route.
struct Table {
  std::string place;  // for messages, and to know the table again in a later reading
  std::vector<Target> targets;
  std::string version;       // changes when the router is reloaded, or the route edited
  std::string unsettled;     // why these weights may not be in force yet
  std::size_t position = 0;  // among the rules of its route
};

// Which targets are whose. A name may hold * and ?
struct Sides {
  Names old_names;
  Names new_names;
};
Result<std::optional<Side>> side_of(const std::string& name, const Sides& sides);

bool has_target_up(const Table& table, Side side);
bool could_send_to(const Table& table, Side side);  // now, or once a target that is down returns
// The new side's percentage of the requests. Nothing when no target would get any.
std::optional<double> new_share(const Table& table);
Reading share_reading(const Table& table);
Table after_reload(Table table);

bool same_weights(const Table& a, const Table& b);
std::string describe_weights(const Table& table);  // "cloud1 99, colo1 1"

}  // namespace migrate::steps::traffic
