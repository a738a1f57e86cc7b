#include <gmock/gmock.h>

#include "base/json.hpp"
#include "steps/data/copy/verdict.hpp"
#include "steps/framework/catalog.hpp"

namespace migrate::steps::test {
namespace {

using testing::ElementsAre;
using testing::StartsWith;

void judge_lossy_pass(Procedure& procedure) {
  data::judge_pass(procedure, *parse_json(R"({"manifest": {}, "counts": {"lost_owner": 1, "lost_mode": 1}})"));
}

Names remedies_when(bool keep_owners) {
  const Host source{.name = "source"};
  const HostList hosts{&source};
  const Value with = Value::Map{{"from", "/a"}, {"to", "/b"}, {"pass", "bulk"}, {"keep_owners", keep_owners}};
  const auto params = Params::bind(find_kind("data.copy")->params, with, nullptr);
  const Next next = Procedure::follow({*params, hosts, Results(), {}}, judge_lossy_pass);
  Names remedies;
  for (const Finding& finding : std::get<Done>(next).findings)
    if (finding.severity == Severity::warning) remedies.push_back(finding.remedy);
  return remedies;
}

TEST(CopyVerdict, AsksForKeepOwnersOnlyWhereItIsNotSet) {
  EXPECT_THAT(remedies_when(false), ElementsAre(StartsWith("Set `keep_owners"), StartsWith("Check the target's")));
  EXPECT_THAT(remedies_when(true), ElementsAre(StartsWith("Make those accounts"), StartsWith("Check the target's")));
}

}  // namespace
}  // namespace migrate::steps::test
