#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/json.hpp"
#include "base/lists.hpp"
#include "base/pattern.hpp"
#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "runbooks/model/nobody.hpp"
#include "steps/common/host_report.hpp"

namespace migrate::steps {
namespace {

bool is_blank(const Value& value) { return value.is_null() || (value.is_scalar() && is_nobody(value.text())); }

// To the watt, so that a load that equals its limit is not refused for a rounding error.
double rounded(double kilowatts) { return std::round(kilowatts * 1000) / 1000; }

// Figures come from spreadsheets, with either mark for decimals. Taking thousands for them would hide a rack's load.
Result<double> kilowatts_in(const Value& value) {
  static const Pattern could_be_thousands(R"(\A[1-9]\d{0,2}(?:,\d{3}(?:\D|\z)|\.\d{3}\PL*W\z))");
  std::string text = value.text();
  if (could_be_thousands.found_in(text))
    return Error{fmt::format("{} could be a decimal or thousands; write it like 1200 W or 1.2 kW", to_json(value))};
  std::ranges::replace(text, ',', '.');
  const auto quantity = parse_quantity(text);
  // A bare number is refused: watts taken for kilowatts would make any rack's cooling look ample.
  if (!quantity || quantity->unit.empty() || quantity->number < 0)
    return Error{fmt::format("{} is not a power such as 10.2 kW or 700 W", to_json(value))};
  return convert(*quantity, "kW");
}

struct Rack {
  std::string name;
  std::vector<double> feeds;  // kW that each may carry continuously
  double cooling = 0;
  double load = 0;
  Names lacking;  // the figures that are yet to be filled in
  bool load_known = true;
};

// Reads `racks`. A figure that is left open blocks the step; one that is wrong is a mistake in the file.
class RackReader {
 public:
  explicit RackReader(const Params& params) : params_(params) {
    const Value& racks = params.value("racks");
    if (!racks.is_map()) mistakes.emplace_back("racks must map each rack's name to its feeds, cooling and other_load");
    for (const auto& [name, figures] : racks.entries()) read_rack(name, figures);
  }

  std::vector<Rack> racks;
  Names mistakes;

 private:
  void mistake(const std::string& where, const std::string& what) {
    mistakes.push_back(fmt::format("rack {}: {}: {}", racks.back().name, where, what));
  }

  void allow_keys(const Value& map, const Names& keys) {
    for (const auto& [key, value] : map.entries()) {
      if (!has(keys, key))
        mistake(key, fmt::format("the keys here are {}.{}", join(keys, ", "), did_you_mean(key, keys)));
    }
  }

  bool lacks(const Value& value, const std::string& where) {
    if (is_blank(value)) racks.back().lacking.push_back(where);
    return is_blank(value);
  }

  double power(const Value& value, const std::string& where) {
    if (lacks(value, where)) return 0;
    const auto kilowatts = kilowatts_in(value);
    if (!kilowatts) mistake(where, kilowatts.error().message);
    return kilowatts ? *kilowatts : 0;
  }

  double rating(const Value& value, const std::string& where, std::string_view unit) {
    if (lacks(value, where)) return 0;
    const auto quantity = parse_quantity(value.text());
    const auto number = quantity ? convert(*quantity, unit) : Result<double>(quantity.error());
    if (number && *number > 0) return *number;
    mistake(where, to_json(value) + " is not a number above zero");
    return 0;
  }

  // At its breaker's rating.
  double circuit(const Value& value, const std::string& where) {
    if (!value.is_map()) return power(value, where);
    allow_keys(value, {"volts", "amps", "phases"});
    const double phases = rating(value["phases"], where + " phases", "");
    if (phases != 0 && phases != 1 && phases != 3) mistake(where, "phases is 1 or 3");
    const double volts = rating(value["volts"], where + " volts", "V");
    const double amps = rating(value["amps"], where + " amps", "A");
    return volts * amps * (phases == 3 ? std::numbers::sqrt3 : 1) * params_.number("power_factor") / 1000;
  }

  void read_rack(const std::string& name, const Value& figures) {
    Rack& rack = racks.emplace_back(Rack{name});
    if (!figures.is_map() && !is_blank(figures)) mistake(figures.text(), "give feeds, cooling and other_load");
    allow_keys(figures, {"feeds", "cooling", "other_load"});
    const Value& feeds = figures["feeds"];
    if (!feeds.is_map() && !is_blank(feeds)) mistake("feeds", "map each feed's name to its circuit, or to a list");
    if (feeds.entries().empty()) rack.lacking.emplace_back("feeds");
    for (const auto& [feed, circuits] : feeds.entries()) {
      double rated = 0;
      for (const Value& one : circuits.is_list() ? circuits.items() : Value::List{circuits})
        rated += circuit(one, "feed " + feed);
      rack.feeds.push_back(rated * params_.number("derate") / 100);
    }
    rack.cooling = power(figures["cooling"], "cooling");
    rack.load = power(figures["other_load"], "other_load");
  }

  const Params& params_;
};

Result<double> draw_of(const Host& node, const std::string& variable) {
  const auto value = host_variable(node, variable);
  if (!value || is_blank(*value)) return Error{fmt::format("no '{}' in the inventory", variable)};
  auto kilowatts = kilowatts_in(*value);
  if (kilowatts && *kilowatts == 0) return Error{fmt::format("'{}' is zero", variable)};
  return kilowatts;
}

void add_nodes(const Params& params, std::vector<Rack>& racks, HostReport& report) {
  const std::string& rack_variable = params.text("rack_variable");
  std::map<std::string, Names> troubles;
  bool all_placed = true;
  for (const Host* node : params.hosts("nodes")) {
    const auto place = host_variable(*node, rack_variable);
    const auto rack = std::ranges::find(racks, place ? place->text() : "", &Rack::name);
    const auto draw = draw_of(*node, params.text("power_variable"));
    if (!draw) troubles[draw.error().message].push_back(node->name);
    if (!place || rack == racks.end()) {
      troubles[place ? fmt::format("rack {} is not among `racks`", to_json(*place))
                     : fmt::format("no '{}' in the inventory", rack_variable)]
          .push_back(node->name);
      all_placed = false;
      continue;
    }
    rack->load += draw ? *draw : 0;
    rack->load_known = rack->load_known && draw;
  }
  // A node that is in no known rack could be in any.
  for (Rack& rack : racks) rack.load_known = rack.load_known && all_placed;
  for (const auto& [trouble, nodes] : troubles) {
    report.error(fmt::format("{}: {}", fold_nodes(nodes), trouble),
                 fmt::format("Give each node one of the `racks` and its greatest draw, such as {}=r1 {}=10.2kW.",
                             rack_variable, params.text("power_variable")));
  }
  if (params.hosts("nodes").empty()) report.error("`nodes` selects no host", "Name the hosts that are in the racks.");
}

void judge(const Rack& rack, bool redundant, Done& done) {
  HostReport report(done, "");
  const bool known = rack.lacking.empty() && rack.load_known;
  // Power supplies draw evenly from their feeds, so the weakest feed sets the limit of all.
  const double weakest = rack.feeds.empty() ? 0 : std::ranges::min(rack.feeds);
  const double capacity = rounded(weakest * static_cast<double>(rack.feeds.size()));
  const double degraded = rounded(weakest * static_cast<double>(rack.feeds.size()) - weakest);
  const double cooling = rounded(rack.cooling);
  const double load = rounded(rack.load);
  for (const auto& [metric, value] :
       {std::pair{"load", load},
        {"capacity", capacity},
        {"capacity_less_one_feed", degraded},
        {"cooling", cooling},
        {"headroom", rounded(std::min(redundant ? degraded : capacity, cooling) - load)}}) {
    done.measurements.push_back(
        {.metric = metric, .subject = rack.name, .value = known ? Reading(value) : Missing{"a figure is missing"}});
  }
  if (!rack.lacking.empty()) {
    report.error(
        fmt::format("rack {} has no figure for {}", rack.name, join(rack.lacking, ", ")),
        "Take it from the facility's contract or commissioning record. Where there is no other load, say 0 kW.");
  }
  if (!known) return;
  const auto over = [&](double limit, std::string_view what, const char* remedy) {
    report.error(fmt::format("rack {} draws {} kW, over the {} kW {}", rack.name, format_number(load),
                             format_number(limit), what),
                 remedy);
  };
  if (load > capacity) {
    over(capacity, "that its derated circuits carry", "Order more circuits, or spread the nodes over more racks.");
  } else if (redundant && load > degraded) {
    over(degraded, "left when one feed is lost",
         "Order more circuits, or spread the nodes out. `redundant: false` accepts that a lost feed takes the rack "
         "down.");
  }
  if (load > cooling) over(cooling, "that can be cooled", "Ask for more cooling, or spread the nodes over more racks.");
}

Next next(const Context& context) {
  Done done;
  HostReport report(done, "");
  RackReader reader(context.params);
  for (const auto& mistake : reader.mistakes) report.error(mistake, "Correct `racks`.");
  if (!reader.mistakes.empty()) return done;
  add_nodes(context.params, reader.racks, report);
  for (const Rack& rack : reader.racks) judge(rack, context.params.flag("redundant"), done);
  return done;
}

std::optional<Error> check(const Params& params) {
  if (params.number("derate") <= 1 || params.number("derate") > 100)
    return Error{"derate is the share of a circuit's rating that may be used, such as 80%"};
  if (params.number("power_factor") <= 0 || params.number("power_factor") > 1)
    return Error{"power_factor is above 0 and at most 1"};
  const RackReader reader(params);
  return reader.mistakes.empty() ? std::nullopt : std::optional(Error{join(reader.mistakes, "; ")});
}

}  // namespace

Kind facility_power_kind() {
  return {
      .name = "facility.power",
      .summary = "Each rack's load fits its derated circuits, with one feed lost, and its cooling",
      .params = {{"nodes", ParamType::hosts, "The hosts that are in the racks", true},
                 {"racks", ParamType::data, "Each rack's `feeds`, `cooling` and `other_load`, by its name", true},
                 {"derate", ParamType::number, "The share of a circuit's rating for continuous load", false, 80, "%"},
                 {"power_factor", ParamType::number, "Turns a circuit's volts and amps into watts", false, 0.95},
                 {"redundant", ParamType::flag, "The load must survive the loss of any one feed", false, true},
                 {"rack_variable", ParamType::text, "The host variable that names a node's rack", false, "rack"},
                 {"power_variable", ParamType::text, "The one that holds its greatest draw", false, "power"}},
      .metrics = {{"load", "kW", Better::lower, "The rack's nodes and its other load"},
                  {"capacity", "kW", Better::higher, "What all its feeds carry, derated"},
                  {"capacity_less_one_feed", "kW", Better::higher, "The same with one feed lost"},
                  {"cooling", "kW", Better::higher, "The heat that can be taken from it"},
                  {"headroom", "kW", Better::higher, "The tightest limit less the load"}},
      .tested_against = "the cases worked out in its manual; it runs no command",
      .next = next,
      .check = check};
}

}  // namespace migrate::steps
