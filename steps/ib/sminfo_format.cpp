#include <fmt/core.h>

#include <set>

#include "base/pattern.hpp"
#include "base/text.hpp"
#include "steps/framework/format.hpp"
#include "steps/ib/sminfo.hpp"

namespace migrate::steps {
namespace ib {
namespace {

Result<std::vector<Measurement>> measure(std::string_view output, const Value& /*options*/) {
  const auto manager = read_sminfo(output);
  if (!manager) return manager.error();
  return std::vector<Measurement>{{"state", "", manager->state},
                                  {"guid", "", format_guid(manager->guid)},
                                  {"lid", "", static_cast<double>(manager->lid)},
                                  {"priority", "", static_cast<double>(manager->priority)},
                                  {"activity", "", static_cast<double>(manager->activity)}};
}

}  // namespace

Result<Manager> read_sminfo(std::string_view output) {
  static const Pattern answer(
      R"(sm lid (\d{1,5}) sm guid (0x[0-9a-fA-F]{1,16}), activity count (-?\d{1,10}) priority (\d{1,2}) state \d+ )"
      R"(SMINFO_(MASTER|STANDBY|DISCOVER|NOTACT))");
  static const Pattern failed("iberror: .*");
  if (const auto found = failed.search(output))
    return Error{fmt::format("sminfo failed: {}", printable(trim((*found)[0])))};
  const auto answers = answer.search_all(output);
  if (answers.empty()) return Error{"sminfo printed no subnet manager's state"};
  if (answers.size() > 1) return Error{"this is the output of more than one sminfo"};
  const auto& part = answers.front();
  const auto number = [&](std::size_t group) { return parse_integer(part[group]).value_or(0); };
  return Manager{number(1), *parse_guid(part[2]), static_cast<std::uint32_t>(number(3)), number(4),
                 std::string(part[5])};
}

Result<std::vector<std::string>> read_manager_lids(std::string_view output) {
  static const Pattern record(R"(^\s*LID\.+(\d{1,5})\s(?s:.*?)SMState\.+\d)");
  static const Pattern flagged_port(R"(^\s*EndPortLid\.+(\d{1,5})\s)");
  std::set<std::string> lids;
  for (const auto& found : record.search_all(output)) lids.emplace(found[1]);
  if (lids.empty()) return Error{"saquery lists no subnet manager"};
  const std::string_view enabled = output.substr(0, output.find("IsSMdisabled ports"));
  for (const auto& found : flagged_port.search_all(enabled)) lids.emplace(found[1]);
  return std::vector(lids.begin(), lids.end());
}

}  // namespace ib

Format ib_sminfo_format() {
  return {.name = "sminfo",
          .summary = "The subnet manager that a port sees. sminfo exits 0 for a standby too, so compare `state`",
          .metrics = {{"state", "", Better::unknown, "MASTER, STANDBY, DISCOVER or NOTACT"},
                      {"guid", "", Better::unknown, "The manager's port GUID"},
                      {"lid", "", Better::unknown, "The manager's LID"},
                      {"priority", "", Better::unknown, "From 0 to 15"},
                      {"activity", "", Better::unknown, "A count that rises while the manager works"}},
          .read = ib::measure};
}

}  // namespace migrate::steps
