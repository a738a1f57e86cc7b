#include "steps/ib/cable_plan.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/pattern.hpp"
#include "base/records.hpp"
#include "base/text.hpp"

namespace migrate::steps::ib {
namespace {

constexpr double kHighestPort = 254;

struct EndColumns {
  CsvTable::Names node;
  CsvTable::Names device;
  CsvTable::Names port;
  CsvTable::Names kind;  // of the port, such as dcim.interface
};

const std::array<EndColumns, 2>& end_columns() {
  static const std::array<EndColumns, 2> columns{
      EndColumns{
          {"node", "from", "source", "host", "from_node", "source_node", "source_device", "a_node", "device_a",
           "side_a_device", "side_a"},
          {"device", "hca", "adapter", "nic"},
          {"port", "from_port", "source_port", "host_port", "node_port", "a_port", "termination_a", "side_a_name"},
          {"side_a_type"}},
      EndColumns{{"peer", "to", "destination", "switch", "to_node", "peer_node", "destination_node",
                  "destination_device", "b_node", "device_b", "side_b_device", "side_b"},
                 {"peer_device", "peer_hca"},
                 {"peer_port", "to_port", "destination_port", "switch_port", "b_port", "termination_b", "side_b_name"},
                 {"side_b_type"}}};
  return columns;
}

// NetBox names a cable's ends after the objects that it joins, and lists every cable of a site.
bool is_from_netbox(const CsvTable& table) { return table.column({"termination_b", "side_b_name"}).has_value(); }

class RowReader {
 public:
  RowReader(const CsvTable& table, const CsvTable::Row& row) : table_(table), row_(row) {}

  Result<Cable> cable(const std::optional<LinkRate>& usual_rate) const {
    auto near = end(end_columns()[0]);
    auto far = end(end_columns()[1]);
    if (!near || !far) return near ? far.error() : near.error();
    const auto written = cell({"rate", "speed", "link_speed"});
    const auto rate = written.empty() ? usual_rate : parse_link_rate(written);
    if (!rate && written.empty()) return Error{"it has no rate; fill in a `rate` column, or give the step a `rate`"};
    if (!rate) return Error{fmt::format("'{}' is not a rate such as 4xNDR, HDR100 or 400 Gb/s", printable(written))};
    if (adapter_name(far->node) && !adapter_name(near->node)) std::swap(near, far);
    return Cable{*near, *far, *rate, printable(cell({"label", "cable", "cable_id", "cable_label"})), row_.line};
  }

  // An export of a whole site also lists its power cords and copper patch cables, and those being removed.
  bool is_of_the_fabric() const {
    static const Pattern other_type(R"((?i)\A(power|usb|coaxial|cat ?\d\w*|(rg|lmr)-\d+|mrj21.trunk)\z)");
    if (other_type.found_in(cell({"type"})) || to_lower(cell({"status"})) == "decommissioning") return false;
    return !is_from_netbox(table_) || !(leaves_the_fabric(end_columns()[0]) || leaves_the_fabric(end_columns()[1]));
  }

 private:
  std::string cell(const CsvTable::Names& names) const {
    const auto column = table_.column(names);
    return column ? with_plain_spaces(row_.cells[*column]) : "";
  }

  // NetBox writes a device's asset tag, and an interface's label, in brackets after its name.
  std::string name_in(const CsvTable::Names& names) const {
    static const Pattern remark(R"( \([^()]*\)\z)");
    return is_from_netbox(table_) ? remark.erased_from(cell(names)) : cell(names);
  }

  // A power feed and a circuit are on no device.
  bool leaves_the_fabric(const EndColumns& columns) const {
    static const Pattern other_object(R"((?i)power|console|circuit)");
    static const Pattern other_port(
        R"((?i)\A(psu|ps ?\d|pwr|power|outlet|console|bmc|ipmi|idrac|ilo|mgmt|en[ops]\d|eth\d|\w*ethernet))");
    const std::string port = cell(columns.port);
    return other_object.found_in(cell(columns.kind)) || other_port.found_in(port) ||
           (cell(columns.node).empty() && !port.empty() && table_.column({"termination_b"}));
  }

  Result<PlannedEnd> end(const EndColumns& columns) const {
    if (cell(columns.node).empty()) return Error{fmt::format("its `{}` is empty", columns.node.front())};
    const auto node = printable(trim(name_in(columns.node) + " " + cell(columns.device)));
    static const Pattern side_of_a_panel(R"((?i)(front|rear)port\z|\A(front|rear)\b)");
    if (side_of_a_panel.found_in(cell(columns.kind)) || side_of_a_panel.found_in(cell(columns.port)))
      return Error{fmt::format("{} is a patch panel; list the whole link, from one interface to the other", node)};
    if (is_from_netbox(table_) && contains(name_in(columns.port), ","))
      return Error{fmt::format("the cable has several ends at {}; give each link a row of its own", node)};
    auto written = name_in(columns.port);
    // NetBox has one column for a host's adapter and a switch's port.
    if (const auto named = node + " " + printable(written); !adapter_name(node) && adapter_name(named))
      return PlannedEnd{named, 1};
    if (written.empty() && adapter_name(node)) return PlannedEnd{node, 1};
    if (to_lower(written).starts_with("port")) written = std::string(trim(written.substr(4)));
    const auto port = table_.number(written);
    if (!port || *port < 1 || *port > kHighestPort || *port != static_cast<int>(*port)) {
      return Error{fmt::format("the port of {} is '{}'; write the number that ibnetdiscover shows, from 1 to {}", node,
                               printable(written), kHighestPort)};
    }
    return PlannedEnd{node, static_cast<int>(*port)};
  }

  const CsvTable& table_;
  const CsvTable::Row& row_;
};

std::string end_key(const PlannedEnd& end) { return fmt::format("{}\n{}", node_key(end.node), end.port); }

// Keeps each port to one cable.
class PlanBuilder {
 public:
  std::optional<Error> add(Cable cable) {
    const auto near = end_key(cable.near);
    const auto far = end_key(cable.far);
    if (near == far) return Error{"the cable has the same port at both ends"};
    const auto first = places_.find(near);
    const auto second = places_.find(far);
    if (first == places_.end() && second == places_.end()) {
      places_[near] = places_[far] = plan_.size();
      plan_.push_back(std::move(cable));
      return std::nullopt;
    }
    const auto& earlier = plan_[(first != places_.end() ? first : second)->second];
    if (first == places_.end() || second == places_.end() || first->second != second->second) {
      const auto& end = first != places_.end() ? cable.near : cable.far;
      return Error{fmt::format("{} port {} already has the cable of line {}", end.node, end.port, earlier.line)};
    }
    if (earlier.rate.gbps == cable.rate.gbps) return std::nullopt;
    return Error{fmt::format("line {} gives this cable another rate", earlier.line)};
  }

  CablePlan take() { return std::move(plan_); }

 private:
  CablePlan plan_;
  std::map<std::string, std::size_t> places_;
};

// Such a name needs no quotes in CSV, and no spreadsheet takes it for a formula.
bool is_plain(std::string_view name) {
  static const Pattern plain(R"(\A[A-Za-z0-9][\w ./:-]*\z)");
  return plain.found_in(name);
}

}  // namespace

std::optional<Guid> guid_in(std::string_view name) {
  static const Pattern form(R"(\A(0[xX][[:xdigit:]]+|[[:xdigit:]]{16}|[[:xdigit:]]{4}(:[[:xdigit:]]{4}){3})\z)");
  return form.found_in(name) ? parse_guid(name) : std::nullopt;
}

std::string node_key(std::string_view name) {
  auto key = to_lower(short_name(name));
  const auto guid = guid_in(key);
  return guid ? format_guid(*guid) : key;
}

Result<CablePlan> read_cable_plan(std::string_view csv, const std::optional<LinkRate>& usual_rate) {
  const auto table = read_table(csv, {end_columns()[0].node, end_columns()[1].node, end_columns()[1].port});
  if (!table && read_table(csv, {{"termination_a"}, {"termination_b"}}) &&
      !read_table(csv, {{"device_a"}, {"device_b"}}))
    return Error{"this export from NetBox names no devices; export All Data, or add the columns Device A and Device B"};
  if (!table) return table.error();
  PlanBuilder plan;
  for (const auto& row : table->rows) {
    const RowReader reader(*table, row);
    if (!reader.is_of_the_fabric()) continue;
    auto cable = reader.cable(usual_rate);
    const auto error = cable ? plan.add(std::move(*cable)) : cable.error();
    if (error) return Error{fmt::format("line {}: {}", row.line, error->message)};
  }
  CablePlan cables = plan.take();
  if (cables.empty()) return Error{"it lists no cable"};
  return cables;
}

NodeNames::NodeNames(const Fabric& fabric, Identities identities) : identities_(std::move(identities)) {
  std::set<std::string> known;
  for (const auto& [guid, adapter] : identities_) known.insert(node_key(adapter.host + " " + adapter.device));
  for (const auto& [guid, node] : fabric.nodes) {
    by_key_[format_guid(guid)].push_back(guid);
    const auto identity = identities_.find(guid);
    const bool identified = identity != identities_.end();
    names_[guid] = identified ? identity->second.host + " " + identity->second.device : short_name(node.description);
    const auto own = node_key(names_[guid]);
    if (identified) by_key_[own].push_back(guid);
    // A stale description must not take a name that belongs to another adapter.
    if (const auto key = node_key(node.description); !key.starts_with("0x") && !known.contains(key))
      by_key_[key].push_back(guid);
    const auto described = node.is_switch() ? std::nullopt : adapter_name(node.description);
    if (described && !identified) identities_[guid] = *described;
  }
  for (auto& [guid, name] : names_)
    if (!is_plain(name) || find(name) != std::vector{guid}) name = format_guid(guid);
}

std::optional<AdapterName> NodeNames::adapter(Guid node) const {
  const auto found = identities_.find(node);
  return found == identities_.end() ? std::nullopt : std::optional(found->second);
}

std::optional<AdapterName> NodeNames::adapter(std::string_view name) const {
  const auto guid = guid_in(name);
  return guid ? adapter(*guid) : adapter_name(name);
}

const std::vector<Guid>& NodeNames::find(std::string_view name) const {
  static const std::vector<Guid> none;
  const auto found = by_key_.find(node_key(name));
  return found == by_key_.end() ? none : found->second;
}

const std::string& NodeNames::of(Guid node) const { return names_.at(node); }

std::string write_cable_plan(const Fabric& fabric, const NodeNames& names) {
  auto ends = fabric.cables();
  std::ranges::sort(ends, {}, [&](const End& end) { return std::tie(names.of(end.node), end.port); });
  std::string csv = "node,port,peer,peer_port,rate\n";
  for (const auto& end : ends) {
    const auto& link = fabric.links.at(end);
    csv += fmt::format("{},{},{},{},{}\n", names.of(end.node), end.port, names.of(link.peer.node), link.peer.port,
                       link.rate.gbps > 0 ? link.rate.spelling : "");
  }
  return csv;
}

}  // namespace migrate::steps::ib
