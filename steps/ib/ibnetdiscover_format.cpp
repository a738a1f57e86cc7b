#include <fmt/core.h>

#include <set>

#include "base/pattern.hpp"
#include "base/text.hpp"
#include "steps/framework/format.hpp"
#include "steps/ib/fabric.hpp"
#include "steps/ib/survey.hpp"

namespace migrate::steps {
namespace ib {
namespace {

int port_number(std::string_view digits) { return static_cast<int>(parse_integer(digits).value_or(0)); }

Error bad_line(std::string_view line) {
  return {fmt::format("the output of ibnetdiscover is cut off or garbled at: {}", excerpt_of(line, 200))};
}

class TopologyReader {
 public:
  std::optional<Error> take(std::string_view line) {
    static const Pattern origin(R"(^# Initiated from node ([0-9a-f]{16}))");
    if (line.starts_with('[')) return take_link(line);
    if (line.starts_with("vendid=")) awaits_links_ = true;
    const auto word = line.substr(0, line.find_first_of(" \t"));
    if (word == "Switch" || word == "Ca" || word == "Hca" || word == "Rt") return take_node(word, line);
    if (const auto found = origin.search(line)) fabric_.origin = *parse_guid((*found)[1]);
    return std::nullopt;
  }

  Result<Fabric> finish() {
    if (fabric_.nodes.empty()) return Error{"ibnetdiscover lists no node"};
    if (fabric_.links.empty())
      return Error{
          "ibnetdiscover lists no link: its own port is down, its switch does not answer, or the output is cut off"};
    if (awaits_links_) return Error{"the output of ibnetdiscover is cut off in its last node"};
    for (auto at = fabric_.links.begin(); at != fabric_.links.end();) {
      const auto& [end, link] = *at;
      const auto* back = fabric_.link_at(link.peer);
      if (back != nullptr && back->peer == end) {
        ++at;
      } else if (internal_.contains(link.peer.node) && !fabric_.nodes.contains(link.peer.node)) {
        at = fabric_.links.erase(at);  // people who trim a saved topology leave these out
      } else {
        return Error{
            fmt::format("the output of ibnetdiscover is cut off, or two nodes share a GUID: the link at {} port {} is "
                        "listed from one end only",
                        printable(short_name(fabric_.nodes.at(end.node).description)), end.port)};
      }
    }
    return std::move(fabric_);
  }

 private:
  std::optional<Error> take_node(std::string_view type, std::string_view line) {
    static const Pattern form(R"re(^\w+\s+\d+\s+"[SHR]-([0-9a-fA-F]{1,16})"\s*#\s*"(.*)"(?:.* lid (\d+))?)re");
    const auto found = form.search(line);
    if (!found) return bad_line(line);
    node_ = parse_guid((*found)[1]);
    const Node node{type == "Switch" ? Node::Type::switch_ : (type == "Rt" ? Node::Type::router : Node::Type::adapter),
                    std::string(trim((*found)[2])), parse_integer((*found)[3]).value_or(0)};
    awaits_links_ = true;
    if (fabric_.nodes.emplace(*node_, node).second) return std::nullopt;
    return Error{fmt::format("ibnetdiscover lists {} twice", format_guid(*node_))};
  }

  std::optional<Error> take_link(std::string_view line) {
    static const Pattern form(
        R"re(^\[(\d{1,3})\][^"]*"[SHR]-([0-9a-fA-F]{1,16})"\[(\d{1,3})\][^"]*"(.*)" lid \d+ (\S*(?:[A-Z]DR(?:10)?|\?+)|\S*undefined\S*))re");
    const auto found = form.search(line);
    if (!found || !node_) return bad_line(line);
    const End peer{*parse_guid((*found)[2]), port_number((*found)[3])};
    if (Node{.description = std::string((*found)[4])}.is_internal()) internal_.insert(peer.node);
    awaits_links_ = false;
    const auto rate = parse_link_rate((*found)[5]).value_or(LinkRate{printable((*found)[5])});
    if (!fabric_.links.emplace(End{*node_, port_number((*found)[1])}, Link{peer, rate}).second) return bad_line(line);
    return std::nullopt;
  }

  Fabric fabric_;
  std::optional<Guid> node_;
  std::set<Guid> internal_;
  bool awaits_links_ = false;
};

struct Census {
  std::size_t switches = 0;
  std::size_t adapters = 0;
  std::size_t links = 0;
  std::map<std::string, std::size_t> ports_by_rate;  // of linked ports
};

Result<Census> count_topology(std::string_view output) {
  const auto fabric = read_ibnetdiscover(output);
  if (!fabric) return fabric.error();
  Census census{fabric->count(Node::Type::switch_), fabric->count(Node::Type::adapter), fabric->links.size() / 2};
  for (const auto& [end, link] : fabric->links) ++census.ports_by_rate[link.rate.spelling];
  return census;
}

// `ibnetdiscover --ports` gives a line to each port, and is commonly filtered, so one end of a link is enough.
Result<Census> count_port_report(std::string_view output) {
  static const Pattern form(
      R"(^(SW|CA|RT) +\d+ +(\d+) (0x\w+) +(\S+) (\S+) +(?:- (SW|CA|RT) +\d+ +(\d+) (0x\w+) \( '.*' \)|'.*')$)");
  std::map<std::string_view, std::set<std::string_view>> nodes_by_type;
  std::set<std::string> links;
  Census census;
  for (const auto raw : split_lines(output)) {
    const auto line = trim(raw);
    if (line.empty() || line.starts_with('#') || line.starts_with('$')) continue;
    const auto found = form.search(line);
    if (!found) return bad_line(line);
    const auto& part = *found;
    nodes_by_type[part[1]].insert(part[3]);
    if (part[6].empty()) continue;
    nodes_by_type[part[6]].insert(part[8]);
    const auto near = fmt::format("{} {}", part[3], part[2]);
    links.insert(std::min(near, fmt::format("{} {}", part[8], part[7])));
    ++census.ports_by_rate[fmt::format("{}{}", part[4], part[5])];
  }
  census.switches = nodes_by_type["SW"].size();
  census.adapters = nodes_by_type["CA"].size();
  census.links = links.size();
  return census;
}

Result<std::vector<Measurement>> measure(std::string_view output, const Value& /*options*/) {
  static const Pattern port_report(R"(^\s*(?:SW|CA|RT) +\d+ +\d+ 0x)");
  static const Pattern library_warning(R"(^.*(?:ibwarn: |ibpanic: |iberror: |\.c:\d+; ).*$)");
  for (const auto& warning : library_warning.search_all(output)) {
    if (!unanswered_queries(warning[0]).empty() || !contains(warning[0], "ibwarn: "))
      return Error{fmt::format("ibnetdiscover did not reach every node: {}", printable(trim(warning[0])))};
  }
  const auto census = port_report.found_in(output) ? count_port_report(output) : count_topology(output);
  if (!census) return census.error();
  std::vector<Measurement> all{{"switches", "", static_cast<double>(census->switches)},
                               {"adapters", "", static_cast<double>(census->adapters)},
                               {"links", "", static_cast<double>(census->links)}};
  for (const auto& [rate, ports] : census->ports_by_rate)
    all.push_back({"linked_ports", rate, static_cast<double>(ports)});
  return all;
}

}  // namespace

Result<Fabric> read_ibnetdiscover(std::string_view output) {
  TopologyReader reader;
  for (const auto line : split_lines(output))
    if (auto error = reader.take(trim(line))) return *error;
  return reader.finish();
}

}  // namespace ib

Format ib_ibnetdiscover_format() {
  return {.name = "ibnetdiscover",
          .summary = "An InfiniBand fabric's nodes and links, from the topology form or from --ports",
          .metrics = {{"switches", "", Better::higher, "Switch chips"},
                      {"adapters", "", Better::higher, "Channel adapters, with the switches' own aggregation nodes"},
                      {"links", "", Better::higher, "Links, each counted once"},
                      {"linked_ports", "", Better::unknown, "Ports that have a link, for each rate"}},
          .read = ib::measure};
}

}  // namespace migrate::steps
