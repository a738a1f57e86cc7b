#include "steps/ib/survey.hpp"

#include <fmt/core.h>

#include "base/pattern.hpp"
#include "base/text.hpp"
#include "steps/ib/survey.sh.hpp"

namespace migrate::steps::ib {
namespace {

constexpr auto kTimeout = std::chrono::minutes(10);
constexpr std::uint64_t kMaxOutput = std::uint64_t{64} << 20;  // a full subnet's discovery is about 25 MiB

std::string section_name(std::string_view query, const LocalPort& port) {
  return fmt::format("{} {}", query, port.full_name());
}

}  // namespace

Command survey_command(std::string key, std::string host, const std::vector<LocalPort>& ports,
                       const std::vector<std::string>& queries) {
  return {.key = std::move(key),
          .host = std::move(host),
          .script = sectioned(embedded::steps_ib_survey_sh),
          .env = {{"IB_PORTS", full_names_of(ports)}, {"IB_QUERIES", join(queries, " ")}},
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
