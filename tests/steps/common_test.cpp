#include <gtest/gtest.h>

#include "base/text.hpp"
#include "steps/common/camps.hpp"
#include "steps/common/sections.hpp"
#include "tests/steps/support/corpus.hpp"
#include "tests/steps/support/local_shell.hpp"

namespace migrate::steps::test {
namespace {

TEST(JsonFormat, FlattensAndKeepsWhatANumberWouldLose) {
  const auto parsed = parse_as("json", R"({"a": {"b": [1.5, {"c": -2}]}, "v": 1.10, "s": "7", "f": 100.0, "e": 1e-05,
                                           "id": 12345678901234567891, "ok": true, "none": null})");
  const std::vector<std::pair<const char*, Reading>> expected{{"a.b.0", 1.5},
                                                              {"a.b.1.c", -2.0},
                                                              {"v", "1.10"},
                                                              {"s", "7"},
                                                              {"f", 100.0},
                                                              {"e", 1e-5},
                                                              {"id", "12345678901234567891"},
                                                              {"ok", "true"},
                                                              {"none", Missing{"null in the output"}}};
  EXPECT_EQ(parsed.measurements.size(), expected.size());
  for (const auto& [metric, value] : expected) EXPECT_EQ(parsed.value(metric), value) << metric;
  EXPECT_EQ(parse_as("json", "3").value("value"), Reading(3.0));
}

TEST(JsonFormat, RefusesWhatIsEmptyCutOffOrAmbiguous) {
  for (const char* output :
       {"", " \n", "{}", "[[]]", R"({"a": 1)", R"({"a": 1} x)", R"({"a": 1, "a": 2})", R"({"a.b": 1, "a": {"b": 2}})"})
    EXPECT_NE(parse_as("json", output).error, "") << output;
}

TEST(KvFormat, ReadsPairsAndIgnoresOtherLines) {
  const auto parsed =
      parse_as("kv",
               "starting up\nrate=2.5\ntwice=1\ntwice=2\nrate = 2.5\r\nv=1.10\nmode: 010\nname=\"a b\" n=3\n"
               "cmd=ls -l x=1\nhash=1234e56\nempty=\nhttp://x\nquoted='5'\nnan=nan\n");
  const std::vector<std::pair<const char*, Reading>> expected{{"rate", 2.5},
                                                              {"v", "1.10"},
                                                              {"mode", "010"},
                                                              {"name", "a b"},
                                                              {"n", 3.0},
                                                              {"cmd", "ls -l x=1"},
                                                              {"hash", "1234e56"},
                                                              {"empty", Missing{"empty in the output"}},
                                                              {"quoted", "5"},
                                                              {"nan", "nan"},
                                                              {"twice", Missing{"the output gives it several values"}}};
  EXPECT_EQ(parsed.measurements.size(), expected.size());
  for (const auto& [metric, value] : expected) EXPECT_EQ(parsed.value(metric), value) << metric;
  for (const char* output : {"", "no pairs here\n"}) EXPECT_NE(parse_as("kv", output).error, "") << output;
}

TEST(Sections, KeepEachCommandsOutputErrorsAndExitCodeInEveryShell) {
  const auto script = sectioned(
      "half() { printf a; echo b >&2; (exit 3); echo never; }\n"
      "section 'first one' half\nsection absent no-such-tool\nsection last echo c");
  for (const char* interpreter : {"", "#!/bin/bash -e\n"}) {
    const auto sections = Sections::read(LocalShell().run({.script = interpreter + script}), "it");
    ASSERT_TRUE(sections) << sections.error().message;
    EXPECT_EQ(sections->find("first one")->out, "a");
    EXPECT_EQ(sections->output("first one", "half").error().message, "half exited 3: b");
    EXPECT_TRUE(contains(sections->output("absent", "x").error().message, "x is not installed"));
    EXPECT_EQ(*sections->output("last", "echo"), "c\n");
    EXPECT_FALSE(sections->output("other", "x"));
  }
}

TEST(Sections, NoticeACutAtAnyByte) {
  const auto whole = printed_sections({{"a", printed("1\n2\n")}, {"b", printed("", 1, "no")}}).out;
  ASSERT_TRUE(Sections::read(printed(whole), "it"));
  for (std::size_t size = 0; size + 1 < whole.size(); ++size)
    EXPECT_FALSE(Sections::read(printed(whole.substr(0, size)), "it")) << size;
}

TEST(Camps, TheLargestNeedsNoMajorityButNoEqual) {
  std::map<int, Names> camps;
  EXPECT_EQ(largest_camp(camps), nullptr);
  camps = {{1, {"a", "b"}}, {2, {"c", "d"}}, {3, {"e"}}};
  EXPECT_EQ(largest_camp(camps), nullptr);
  camps[2].emplace_back("f");
  EXPECT_EQ(largest_camp(camps), &*camps.find(2));
  EXPECT_EQ(majority_camp(camps), nullptr);
  camps[2].emplace_back("g");
  EXPECT_EQ(majority_camp(camps), &*camps.find(2));
}

}  // namespace
}  // namespace migrate::steps::test
