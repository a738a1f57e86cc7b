#include "steps/host/requirements.hpp"

#include <fmt/core.h>

#include <set>

#include "base/pattern.hpp"
#include "base/text.hpp"

namespace migrate::steps::host {
namespace {

constexpr std::int64_t kLeastMtu = 576;
constexpr std::int64_t kMost16Bits = 65535;

// Reads the lists, and keeps the first error.
struct Reader {
  const Params& params;
  Requirements wanted;
  std::optional<Error> error;

  void refuse(std::string_view param, std::string_view item, std::string_view why) {
    if (!error) error = Error{fmt::format("'{}' in '{}' {}", printable(item), param, why)};
  }

  // The groups of each item that has the form. The first names the thing, which may be listed only once.
  std::vector<std::vector<std::string>> items(std::string_view param, const Pattern& form, std::string_view expected) {
    std::vector<std::vector<std::string>> matches;
    std::set<std::string_view> seen;
    for (const auto& item : params.value(param).items()) {
      const auto groups = form.search(item.text());
      if (!groups) {
        refuse(param, item.text(), fmt::format("is not {}", expected));
      } else if (!seen.insert((*groups)[1]).second) {
        refuse(param, item.text(), "is listed twice");
      } else {
        matches.emplace_back(groups->begin() + 1, groups->end());
      }
    }
    return matches;
  }

  void read_names_and_services() {
    static const Pattern name(R"(\A(\w[\w.-]*)(?:=([[:xdigit:].:]+))?\z)");
    static const Pattern unit(R"(\A(\w[\w.@:\\-]*)\z)");
    for (const auto& item : items("resolve", name, "NAME or NAME=ADDRESS"))
      wanted.names.push_back({item[0], to_lower(item[1])});
    for (const auto& item : items("services", unit, "the name of a systemd unit")) wanted.services.push_back(item[0]);
  }

  void read_mounts(std::string_view param, bool writable) {
    static const Pattern mount(R"(\A(/[^=[:cntrl:]]*)(?:=([^[:cntrl:]]+))?\z)");
    for (const auto& item : items(param, mount, "an absolute PATH, PATH=TYPE or PATH=SOURCE"))
      wanted.mounts.push_back({item[0], item[1], writable});
  }

  void read_spaces() {
    static const Pattern path_form(R"(\A/[^[:cntrl:]]*\z)");
    for (const auto& [path, least] : params.value("free_space").entries()) {
      const auto text = trim(least.text());
      const auto percent = text.ends_with('%') ? parse_number(trim(text.substr(0, text.size() - 1))) : std::nullopt;
      const auto bytes = parse_bytes(text);
      if (!path_form.found_in(path)) refuse("free_space", path, "is not an absolute path");
      if (percent && *percent >= 0 && *percent <= 100) {
        wanted.spaces.push_back({path, *percent, true});
      } else if (bytes && !least.number()) {
        wanted.spaces.push_back({path, static_cast<double>(*bytes)});
      } else {
        refuse("free_space", text, "is not a size such as 100GiB, or a share such as 10%");
      }
    }
  }

  void read_peers() {
    static const Pattern peer(R"(\A((?:(\w[\w.-]*)|\[([[:xdigit:]:.]+)\])(?::(\d+))?)\z)");
    for (const auto& item : items("peers", peer, "HOST or HOST:PORT, with an IPv6 address in brackets")) {
      const auto host = item[1] + item[2];
      const auto& port = item[3];
      if (port.empty()) {
        wanted.peers.push_back(host);
      } else if (parse_integer(port) > 0 && parse_integer(port) <= kMost16Bits) {
        wanted.ports.push_back({host, port});
      } else {
        refuse("peers", item[0], "has no valid port");
      }
    }
  }
};

}  // namespace

bool Requirements::empty() const {
  return names.empty() && mounts.empty() && spaces.empty() && services.empty() && ports.empty() && peers.empty();
}

Result<Requirements> requirements_of(const Params& params) {
  Reader reader{params};
  reader.read_names_and_services();
  reader.read_mounts("mounts", true);
  reader.read_mounts("read_only_mounts", false);
  reader.read_spaces();
  reader.read_peers();
  if (reader.error) return *reader.error;
  if (params.has("mtu") && (params.integer("mtu") < kLeastMtu || params.integer("mtu") > kMost16Bits))
    return Error{fmt::format("'mtu' must be from {} to {}", kLeastMtu, kMost16Bits)};
  if (params.has("mtu") && reader.wanted.peers.empty())
    return Error{"'mtu' needs one of 'peers' without a port, to ping"};
  if (params.text("clock") == "none" && reader.wanted.empty()) return Error{"there is nothing to check"};
  return std::move(reader.wanted);
}

}  // namespace migrate::steps::host
