#include <gtest/gtest.h>

#include "base/json.hpp"
#include "base/text.hpp"
#include "orchestrator/engine/log/codec.hpp"
#include "orchestrator/engine/log/enum_names.hpp"
#include "orchestrator/engine/replay/snapshot.hpp"

namespace migrate::engine {
namespace {

constexpr Time kNow{std::chrono::hours(500000)};

TEST(Codec, ReadingsKeepTheirTypeAndEveryDigit) {
  const AttemptEnded ended{.attempt = 1,
                           .measurements = {{"a", "", 0.1 + 0.2},
                                            {"b", "", std::string("1.10")},
                                            {"c", "", std::string()},
                                            {"d", "", steps::Missing{"why"}},
                                            {"e", "", 0.0}},
                           .measured = kNow + Duration(7)};
  const auto event = decode(encode({{"phase", "step", ended}, 2, kNow, "ana"}));
  ASSERT_TRUE(event);
  EXPECT_TRUE(std::get<AttemptEnded>(event->payload).measurements == ended.measurements);
  EXPECT_TRUE(std::get<AttemptEnded>(event->payload).measured == ended.measured);
}

TEST(Codec, AnEventOfALaterVersionIsNeverSkipped) {
  for (const char* body : {R"({"seq":1,"type":"noted","v":2})", R"({"seq":1,"type":"vetoed","v":1})"}) {
    EXPECT_FALSE(decode(body));
    EXPECT_TRUE(is_from_newer_version(body));
  }
}

TEST(Snapshot, ReadsBackWholeOrNotAtAll) {
  State state;
  state.apply({{"phase", "step", AttemptStarted{.hosts = {"gpu1", "gpu2"}}}, 1, kNow, "ana"});
  const std::string bytes = write_snapshot(state, "head");
  const auto copy = read_snapshot(bytes);
  ASSERT_TRUE(copy);
  EXPECT_EQ(copy->state.progress(copy->state.step("step"), "gpu2", "").state(), HostState::running);
  EXPECT_EQ(write_snapshot(copy->state, copy->hash), bytes);
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    std::string flipped = bytes;
    flipped[at] ^= 1;
    EXPECT_FALSE(read_snapshot(flipped)) << at;
    EXPECT_FALSE(read_snapshot(bytes.substr(0, at))) << at;
  }
}

template <typename Enum>
std::string spellings() {
  Names names;
  for (const auto& [value, name] : kEnumNames<Enum>) {
    EXPECT_EQ(enum_named<Enum>(name_of(value)), value) << name;
    names.emplace_back(name);
  }
  return join(names, " ");
}

// Format version 1. Names may be added here; none may change.
TEST(Codec, EnumeratorsKeepTheirStoredNames) {
  EXPECT_EQ(spellings<HostState>(), "pending running ok failed unreachable unknown skipped excluded undone");
  EXPECT_EQ(spellings<Verdict>(), "pass warn fail missing stale waived not_applicable");
  EXPECT_EQ(spellings<RunMode>(), "run check rollback abort exec");
  EXPECT_EQ(spellings<Resolution>(), "ok failed retry");
  EXPECT_EQ(spellings<Lane>(), "live aside");
  EXPECT_EQ(spellings<Effect>(), "read idempotent change");
  EXPECT_EQ(spellings<Better>(), " higher lower");
  EXPECT_EQ(spellings<steps::Severity>(), "note warning error");
  EXPECT_EQ(spellings<remote::Finished::How>(), "exited timed_out stopped not_started lost foreign out_of_reach");
}

TEST(Codec, EveryReleasedTypeOfEventIsReadAsItself) {
  for (const std::string_view type : split_words(
           "migration.opened owners.recorded phase.defined run.started run.ended refused attempt.started "
           "attempt.resumed command.started command.ended contact.lost attempt.ended step.skipped expect.missed "
           "steps.remeasured gate.passed gate.held gate.checked gate.reopened attested approved rejected waived "
           "resolved redone excluded included amended abort.requested rollback.started rollback.ended noted "
           "attempt.released")) {
    const auto event = decode(to_json(Value::Map{{"seq", 1}, {"type", type}, {"v", 1}}));
    ASSERT_TRUE(event) << type;
    EXPECT_EQ(type_of(event->payload), type);
  }
}

TEST(Snapshot, OneFromAnotherBuildIsIgnored) {
  const std::string bytes = write_snapshot({}, "head");
  EXPECT_TRUE(read_snapshot(bytes));
  EXPECT_FALSE(read_snapshot("migrate snapshot 2 0.1.0" + bytes.substr(bytes.find('\n'))));
}

}  // namespace
}  // namespace migrate::engine
