#include "steps/ib/survey.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/lists.hpp"
#include "base/pattern.hpp"
#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "steps/ib/survey.sh.hpp"

namespace migrate::steps::ib {
namespace {

constexpr auto kTimeout = std::chrono::minutes(10);
constexpr std::uint64_t kMaxOutput = std::uint64_t{64} << 20;  // a full subnet's discovery is about 25 MiB

std::string spelled_for_script(const LocalPort& port) {
  return port.device.empty() ? "default" : fmt::format("{}:{}", port.device, port.number);
}

std::string section_name(std::string_view query, const LocalPort& port) {
  return fmt::format("{} {}", query, spelled_for_script(port));
}

}  // namespace

Result<std::vector<LocalPort>> parse_ports(const std::vector<std::string>& entries) {
  static const Pattern entry_form(R"(\A(.+?)(?:[:/]([1-9]\d?))?\z)");
  static const Pattern device_form(R"(\A\w[\w.-]*\z)");
  std::vector<LocalPort> ports;
  for (const auto& entry : entries) {
    for (const auto part : split_outside_brackets(entry, ", ")) {
      const auto found = entry_form.search(part);
      const auto devices = expand_nodes(found ? (*found)[1] : part);
      if (!found || !devices || !std::ranges::all_of(*devices, [](auto& name) { return device_form.found_in(name); }))
        return Error{fmt::format("'{}' is not a device; write mlx5_0, mlx5_0:2 or mlx5_[0-7]", printable(part))};
      for (const auto& device : *devices) {
        LocalPort port{device, static_cast<int>(parse_integer((*found)[2]).value_or(1))};
        if (has(ports, port)) return Error{fmt::format("{} is named twice", port.name())};
        ports.push_back(std::move(port));
      }
    }
  }
  if (ports.empty()) return Error{"it names no device"};
  return ports;
}

std::string LocalPort::name() const { return number == 1 && !device.empty() ? device : spelled_for_script(*this); }

Result<std::vector<LocalPort>> local_ports(const Params& params, std::string_view parameter) {
  if (!params.has(parameter) || params.text(parameter) == LocalPort().name()) return std::vector<LocalPort>(1);
  auto ports =
      parse_ports(params.value(parameter).is_list() ? params.list(parameter) : std::vector{params.text(parameter)});
  if (!ports) return Error{fmt::format("parameter '{}': {}", parameter, ports.error().message)};
  return ports;
}

Result<LocalPort> local_port(const Params& params, std::string_view parameter) {
  const auto ports = local_ports(params, parameter);
  if (!ports) return ports.error();
  if (ports->size() != 1) return Error{fmt::format("parameter '{}': name one device", parameter)};
  return ports->front();
}

ParamSpec devices_variable_param() {
  return {
      .name = "devices_variable",
      .help = "A host variable that lists the adapters, in the same order, on hosts that have other names for them"};
}

Result<std::vector<LocalPort>> ports_of(const Host& host, const Params& params, std::string_view parameter) {
  auto usual = local_ports(params, parameter);
  const std::string& variable = params.text("devices_variable");
  if (!usual || !params.has(parameter) || variable.empty() || host.vars[variable].is_null()) return usual;
  const auto value = host_variable(host, variable);
  if (!value) return value.error();
  auto own = parse_ports(value->is_list() ? value->texts() : std::vector{value->text()});
  if (!own) return Error{fmt::format("{} of {}: {}", variable, host.name, own.error().message)};
  if (own->size() == usual->size()) return own;
  return Error{fmt::format("{} of {} names {}, and the other hosts have {}", variable, host.name,
                           count_of(own->size(), "adapter"), usual->size())};
}

Result<PortsByHost> ports_by_host(const HostList& hosts, const Params& params, std::string_view parameter) {
  PortsByHost all;
  for (const Host* host : hosts) {
    auto ports = ports_of(*host, params, parameter);
    if (!ports) return ports.error();
    all[host->name] = std::move(*ports);
  }
  return all;
}

std::string naming_remedy(const Params& params) {
  const std::string& variable = params.text("devices_variable");
  return fmt::format("Correct `devices`. If only some hosts have other names, list theirs in the inventory, in {}.",
                     variable.empty() ? "a variable that `devices_variable` names" : "the host variable " + variable);
}

Command survey_command(std::string key, std::string host, const std::vector<LocalPort>& ports,
                       const std::vector<std::string>& queries) {
  std::vector<std::string> words;
  words.reserve(ports.size());
  for (const auto& port : ports) words.push_back(spelled_for_script(port));
  return {.key = std::move(key),
          .host = std::move(host),
          .script = sectioned(embedded::steps_ib_survey_sh),
          .env = {{"IB_PORTS", join(words, " ")}, {"IB_QUERIES", join(queries, " ")}},
          .timeout = kTimeout,
          .max_output = kMaxOutput};
}

Survey::Survey(const CommandResult& result) : sections_(Sections::read(result, "the InfiniBand survey")) {}

Result<std::string_view> Survey::output(std::string_view query, const LocalPort& port) const {
  if (!sections_) return sections_.error();
  const auto tool = query == "mtu" ? "smpquery" : query.substr(0, query.find('@'));
  // These tools print their last word on stdout. Their stderr has only the library's warnings, with a process id.
  static const Pattern last_word("iberror: (.*)");
  const auto* result = find(query, port);
  const auto found = result != nullptr && result->exit_code != 0 ? last_word.search(result->out) : std::nullopt;
  if (found) return Error{fmt::format("{} {}", tool, printable(trim((*found)[1])))};
  return sections_->output(section_name(query, port), tool);
}

const CommandResult* Survey::find(std::string_view query, const LocalPort& port) const {
  return sections_ ? sections_->find(section_name(query, port)) : nullptr;
}

std::string remedy_for(const Error& error, std::string_view otherwise) {
  static const Pattern no_access("(?i)failed to open|can't open|may not be run|permission denied|not permitted");
  if (contains(error.message, "InfiniBand survey")) return "Check that the host is up and reachable, then run again.";
  if (contains(error.message, "is not installed")) return "Install infiniband-diags on the host.";
  if (no_access.found_in(error.message))
    return "The tools need `sudo: true`. If the step has that, check the device's name and run `modprobe ib_umad`.";
  return std::string(otherwise);
}

std::vector<std::string_view> unanswered_queries(std::string_view errors) {
  static const Pattern unanswered("(?i)timed out|bad status|query.* failed|mad.* failed");
  auto lines = split_lines(errors);
  std::erase_if(lines, [](std::string_view line) { return !unanswered.found_in(line); });
  return lines;
}

}  // namespace migrate::steps::ib
