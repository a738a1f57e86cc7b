#include "steps/ib/fabric.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "base/pattern.hpp"
#include "base/text.hpp"

namespace migrate::steps::ib {
namespace {

// Gb/s a lane, as ibstat counts it.
double lane_speed(std::string_view name) {
  constexpr std::pair<std::string_view, double> kSpeeds[] = {{"sdr", 2.5},  {"ddr", 5},   {"qdr", 10},
                                                             {"fdr10", 10}, {"fdr", 14},  {"edr", 25},
                                                             {"hdr", 50},   {"ndr", 100}, {"xdr", 200}};
  for (const auto& [known, speed] : kSpeeds)
    if (name == known) return speed;
  return 0;
}

}  // namespace

std::optional<Guid> parse_guid(std::string_view text) {
  if (text.starts_with("0x") || text.starts_with("0X")) text.remove_prefix(2);
  std::string digits(text);
  std::erase(digits, ':');
  Guid guid = 0;
  const char* end = digits.data() + digits.size();
  const auto [stop, error] = std::from_chars(digits.data(), end, guid, 16);
  return error == std::errc() && stop == end ? std::optional(guid) : std::nullopt;
}

std::string format_guid(Guid guid) { return fmt::format("{:#018x}", guid); }

std::optional<LinkRate> parse_link_rate(std::string_view text) {
  static const Pattern by_name(R"(\A(?:(1|2|4|8|12) ?x ?)?([a-z]dr(?:10)?)\z)");
  static const Pattern by_total(R"(\A(?:([a-z]dr)[ -]?)?(\d{1,4}(?:\.\d+)?) ?(?:g|gb|gbps|gb/s|gbit/s|gb/sec)?\z)");
  const auto lower = to_lower(trim(text));
  LinkRate rate{std::string(trim(text))};
  if (const auto named = by_name.search(lower)) {
    rate.lanes = static_cast<int>(parse_integer((*named)[1]).value_or(kUsualLanes));
    rate.gbps = rate.lanes * lane_speed((*named)[2]);
  } else if (const auto total = by_total.search(lower)) {
    rate.gbps = parse_number((*total)[2]).value_or(0);
    const double speed = lane_speed((*total)[1]);
    if (speed > 0) rate.lanes = static_cast<int>(rate.gbps / speed);
    if (!(*total)[1].empty() && rate.lanes * speed != rate.gbps) return std::nullopt;
  }
  return rate.gbps > 0 ? std::optional(rate) : std::nullopt;
}

std::optional<AdapterName> adapter_name(std::string_view name) {
  static const Pattern form(R"((?i)\A\s*([^\s.]+)\S*\s+(mlx\d+_\w+|hca-\d+|ib[ops]?\d\w*|hfi1_\d+|qib\d+)\s*\z)");
  const auto found = form.search(name);
  if (!found) return std::nullopt;
  return AdapterName{std::string((*found)[1]), std::string((*found)[2])};
}

std::string short_name(std::string_view description) {
  static const Pattern managed_switch(R"(\AMF0;([^:]+):[^/]*(/[A-Z]\d+)?/U\d+\z)");
  if (const auto found = managed_switch.search(trim(description))) return fmt::format("{}{}", (*found)[1], (*found)[2]);
  if (const auto adapter = adapter_name(description)) return adapter->host + " " + adapter->device;
  const auto words = split_words(description);
  return join({words.begin(), words.end()}, " ");
}

bool Node::is_internal() const { return type == Type::adapter && contains(description, "Aggregation Node"); }

bool Node::is_unnamed() const {
  static const Pattern unnamed(
      R"((?i)\A\s*(\z|MT\d+\b|(localhost\S*|ubuntu|debian|\(none\))\s|HCA-\d+\s*\z|mlx\d_\w+\s*\z)|ConnectX|BlueField)");
  return type == Type::adapter && unnamed.found_in(description);
}

std::size_t Fabric::count(Node::Type type) const {
  return static_cast<std::size_t>(
      std::ranges::count_if(nodes, [&](const auto& node) { return node.second.type == type; }));
}

const Link* Fabric::link_at(End end) const {
  const auto found = links.find(end);
  return found == links.end() ? nullptr : &found->second;
}

std::vector<End> Fabric::cables() const {
  std::vector<End> ends;
  for (const auto& [end, link] : links) {
    const auto& near = nodes.at(end.node);
    const auto& far = nodes.at(link.peer.node);
    if (near.is_internal() || far.is_internal()) continue;
    if (near.is_switch() == far.is_switch() ? end < link.peer : far.is_switch()) ends.push_back(end);
  }
  return ends;
}

std::optional<End> Fabric::last_hop(std::string_view route) const {
  std::optional<End> hop;
  Guid node = origin;
  const auto ports = split(route, ',');
  for (std::size_t i = 1; i < ports.size() && nodes.contains(node); ++i) {
    hop = End{node, static_cast<int>(parse_integer(ports[i]).value_or(0))};
    const auto* link = link_at(*hop);
    if (link == nullptr) break;
    node = link->peer.node;
  }
  return hop;
}

}  // namespace migrate::steps::ib
