#include <gtest/gtest.h>

#include "base/csv.hpp"
#include "base/json.hpp"
#include "base/pattern.hpp"
#include "base/source.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "runbooks/model/nobody.hpp"
#include "runbooks/model/template.hpp"
#include "tests/support/errors.hpp"

namespace migrate::test {
namespace {

using namespace std::literals;
using Pairs = std::vector<std::pair<std::string, std::string>>;

TEST(Text, ANumberIsTheWholeText) {
  EXPECT_EQ(parse_number("+1.5e3"), 1500);
  for (const char* text : {"", " 1", "1x", "nan", "inf", "-inf", "1e999", "0x10", "1,5", "+-1"}) {
    EXPECT_FALSE(parse_number(text)) << text;
  }
  EXPECT_EQ(parse_integer("0x1F"), 31);
  EXPECT_EQ(parse_integer("010"), 10);
  EXPECT_EQ(parse_integer("-9223372036854775808"), INT64_MIN);
  for (const char* text : {"", "1.0", "9223372036854775808", "--1", "0x"}) EXPECT_FALSE(parse_integer(text)) << text;
  EXPECT_EQ(format_number(8), "8");
  EXPECT_EQ(format_number(0.1), "0.1");
}

TEST(Text, IsMadeSafeForTerminalsAndShells) {
  EXPECT_EQ(printable("é\t\x1b[2J\r\xc2\x9b\xff\n"), "é\t\\x1b[2J\\x0d\\xc2\\x9b\\xff\n");
  for (const char* bytes : {"\xc0\x80", "\xed\xa0\x80", "\xf4\x90\x80\x80", "\xe2\x82"}) EXPECT_FALSE(is_utf8(bytes));
  EXPECT_EQ(shell_quote("gpu01"), "gpu01");
  EXPECT_EQ(shell_quote(""), "''");
  EXPECT_EQ(shell_quote("it's $(x)"), "'it'\\''s $(x)'");
}

TEST(Text, WhatReplacesAPartIsNotSearchedAgain) {
  EXPECT_EQ(replace_all("a.b..", ".", "[.]"), "a[.]b[.][.]");
  EXPECT_EQ(replace_all("%h%h", "%h", ""), "");
}

TEST(Text, SuggestsOnlyCloseNames) {
  EXPECT_EQ(did_you_mean("timeuot", {"title", "timeout"}), " Did you mean 'timeout'?");
  EXPECT_EQ(did_you_mean("RUN", {"run"}), " Did you mean 'run'?");
  EXPECT_EQ(did_you_mean("colour", {"title", "timeout"}), "");
  EXPECT_EQ(count_of(2, "switch") + ", " + count_of(0, "entry") + ", " + count_of(1, "key"),
            "2 switches, 0 entries, 1 key");
}

TEST(Text, PlaceholdersAreNobody) {
  for (const char* name : {"", " ", "TBD", "t.b.d.", "<TBC>", "?", "???", "-", "—", "n/a", "N/A", "none", "TODO",
                           "Unassigned", "to be decided", "TBD (ask finance)"}) {
    EXPECT_TRUE(is_nobody(name)) << name;
  }
  for (const char* name : {"ana", "nan", "todor", "nona", "李", "platform"}) EXPECT_FALSE(is_nobody(name)) << name;
}

TEST(Json, IsValidWhateverTheValueHolds) {
  EXPECT_EQ(to_json("\"\\\n\x01\x7f\xc2\x85é\xff"), "\"\\\"\\\\\\n\\u0001\\u007f\\u0085é\uFFFD\"");
  for (const auto& [spelling, json] : Pairs{{"1.10", "1.10"}, {"+1", "1"}, {".5", "0.5"}, {"5.", "5"}, {"-07", "-7"}}) {
    EXPECT_EQ(to_json(Value::spelled_number(spelling)), json);
  }
  EXPECT_EQ(to_json(1.0 / 0.0), "null");
}

TEST(Json, ReadsBackWhatItWrites) {
  const std::string text = R"({"z":[1,-2.50,18446744073709551615,true,null],"a":{"":"\u0000x"},"e":[],"m":{}})";
  EXPECT_EQ(to_json(*parse_json(text)), text);
  for (const std::string& bad : {""s, "{"s, "[1] x"s, "1\0 2"s, "\"\xff\""s, std::string(100000, '[')}) {
    EXPECT_TRUE(mentions(error_of(parse_json(bad)), "not valid JSON"));
  }
}

TEST(Patterns, SearchLineByLine) {
  const Pattern pattern(R"(^(\w+)=(\d*)$)");
  const auto matches = pattern.search_all("a=1\nnoise\nb=\n");
  ASSERT_EQ(matches.size(), 2U);
  EXPECT_EQ(matches[1][1], "b");
  EXPECT_EQ(pattern.expression(), R"(^(\w+)=(\d*)$)");
  EXPECT_EQ(Pattern("x*").search_all("ab").size(), 3U);
  EXPECT_EQ(error_of(Pattern::compile("(a")), "not a valid regular expression: missing ): (a");
}

TEST(Units, Durations) {
  for (const auto& [text, shown] : Pairs{{"90s", "1m30s"},
                                         {"1h30m", "1h30m"},
                                         {"1 h 30 min", "1h30m"},
                                         {"0", "0s"},
                                         {"2 weeks", "14d"},
                                         {"4.2s", "4.2s"},
                                         {"250ms", "250ms"},
                                         {"1.5d", "36h"},
                                         {"59.99s", "1m"},
                                         {"5\u00a0Minutes", "5m"}}) {
    EXPECT_EQ(format_duration(*parse_duration(text)), shown);
  }
  for (const char* text : {"", "90", "-1s", "1 month", "1h30", "5M", "1,5h", "99999999999999999999d"}) {
    EXPECT_FALSE(parse_duration(text)) << text;
  }
}

TEST(Units, Sizes) {
  for (const char* text : {"8G", "8g", "8 GiB", "8Gi", "8gib", "8192M", "8589934592"}) {
    EXPECT_EQ(*parse_bytes(text), std::uint64_t{8} << 30) << text;
  }
  EXPECT_EQ(*parse_bytes("8 GB"), 8'000'000'000U);
  for (const char* text : {"8 Gb", "8gb", "-1", "8 GB/s", "1e30", "5s"}) EXPECT_FALSE(parse_bytes(text)) << text;
  EXPECT_EQ(format_bytes(1536) + ", " + format_bytes(std::uint64_t{8} << 30), "1.5 KiB, 8 GiB");
}

TEST(Units, BitsAreNeverBytes) {
  const auto in = [](const char* text, const char* unit) { return convert(*parse_quantity(text), unit); };
  for (const char* text : {"400 Gb/s", "400Gbps", "400 Gbit/s", "50 GB/s", "50000 MB/s", "50"}) {
    EXPECT_EQ(*in(text, "GB/s"), 50) << text;
  }
  EXPECT_EQ(*in("1h30m", "s"), 5400);
  EXPECT_EQ(*in("2 ms", "us"), 2000);
  EXPECT_EQ(*in("10.2 kW", "W"), 10200);
  EXPECT_EQ(*in("5 %", "%"), 5);
  for (const char* text : {"400 gb/s", "400 GB", "400 G/s", "5 s"}) EXPECT_FALSE(in(text, "GB/s")) << text;
  EXPECT_FALSE(in("5 s", ""));
  EXPECT_FALSE(parse_quantity("1,5"));
}

TEST(Units, ATimeOfDayNeedsAZone) {
  for (const auto& [text, utc] : Pairs{{"2026-03-01", "2026-03-01T00:00:00Z"},
                                       {"2026-02-28 22:30-05:00", "2026-03-01T03:30:00Z"},
                                       {"2028-02-29T02:00:09.5Z", "2028-02-29T02:00:09Z"}}) {
    EXPECT_EQ(format_time(*parse_time(text)), utc);
  }
  EXPECT_TRUE(mentions(error_of(parse_time("2026-03-01T02:00")), "no time zone"));
  for (const char* text : {"2026-02-29", "01/03/2026", "2026-03-01T25:00Z"}) EXPECT_FALSE(parse_time(text)) << text;
}

TEST(Decoding, EveryWayOfSavingGivesTheSameText) {
  for (const std::string& bytes : {"a\né😀\n"s, "\uFEFFa\r\né😀\r\n"s, "a\ré😀\r"s, "a\r\r\né😀\r\n"s,
                                   "\xff\xfe\x61\0\r\0\n\0\xe9\0\x3d\xd8\0\xde\n\0"s,
                                   "\xfe\xff\0\x61\0\n\0\xe9\xd8\x3d\xde\0\0\n"s, "a\0\n\0\xe9\0\x3d\xd8\0\xde\n\0"s}) {
    EXPECT_EQ(*decode_text(bytes), "a\né😀\n");
  }
  EXPECT_TRUE(mentions(error_of(decode_text("ok\nRen\xe9\n")), "line 2 is not UTF-8"));
  EXPECT_EQ(*decode_text("#\0\x22\x6f"s), "#漢");
  EXPECT_EQ(*decode_text("\0#\x4e\0"s), "#一");
  EXPECT_EQ(*decode_text("\0a"s), "a");
  EXPECT_EQ(*decode_text("a"), "a");
  EXPECT_EQ(*decode_text("\xff\xfe"), "");
  EXPECT_TRUE(mentions(error_of(decode_text("a\0b"s)), "cut short"));
  EXPECT_TRUE(mentions(error_of(decode_text("abc\0"s)), "not text"));
  EXPECT_TRUE(mentions(error_of(decode_text("\x1f\x8b\x08\0\0\0"s)), "not text"));
  EXPECT_TRUE(mentions(error_of(decode_text("PK\3\4\0\0"s)), "workbook"));
  EXPECT_TRUE(mentions(error_of(read_source("/dev/zero")), "larger than 16 MiB"));
}

TEST(Diagnostics, PointAtTheColumn) {
  const auto file = std::make_shared<const SourceFile>(SourceFile{"m.yaml", "a: 1\né: {tilte: \x1b}\n"});
  EXPECT_EQ(render({{file, 2, 6}, "unknown key", "Fix it."}),
            "m.yaml:2:6: error: unknown key\n    2 | é: {tilte: \\x1b}\n      |     ^\n  hint: Fix it.\n");
  EXPECT_EQ(render({{file}, "empty", ""}), "m.yaml: error: empty\n");
}

TEST(Templates, WhatALookupReturnsStaysData) {
  const Reference rack{Reference::Root::host, {"rack"}};
  const Template source{Template::Map{{"z", {Template::Text{"in ", rack}}}, {"a", {Value(1)}}}};
  EXPECT_EQ(to_json(*expand(source, [](const Reference&) { return Value("${{ item }}"); })),
            R"({"z":"in ${{ item }}","a":1})");
  EXPECT_FALSE(expand(source, [](const Reference&) { return Value(Value::List{}); }));
  EXPECT_EQ(describe(source), R"({"a":"1","z":"in ${{ host.rack }}"})");
}

TEST(Csv, ReadsWhatSpreadsheetsSave) {
  for (const char* text : {"host,switch_port\ngpu01,\"a \"\"b\"\"\"\ngpu02,7\n",
                           "\uFEFFCables, hall 2;;\r\n;;\r\n Host ;Switch Port;\r\ngpu01;a \"b\";\r\n;;\r\ngpu02; 7 ;",
                           "sep=\t\nHOST\tSwitch-Port\ngpu01\ta \"b\"\n\ngpu02\t7\n"}) {
    const Result<CsvTable> table = read_csv(text, {{"node", "host"}, {"switch port"}});
    ASSERT_TRUE(table) << error_of(table);
    ASSERT_EQ(table->rows.size(), 2U);
    EXPECT_EQ(table->rows[0].cells, (std::vector<std::string>{"gpu01", "a \"b\""}));
    EXPECT_EQ(table->rows[1].cells[*table->column({"switch_port"})], "7");
  }
}

TEST(Csv, RefusesWhatIsAmbiguous) {
  for (const auto& [text, error] : Pairs{{"host,kw\n\"a\nb\",1\nc,1,5\n", "line 4: 3 cells under a header of 2"},
                                         {"host,kw\n\"a,1\n", "line 2: a quote is never closed"},
                                         {"host,kw,KW\n", "two columns named 'kw'"},
                                         {"name,kw\n", "needs the columns host"}}) {
    EXPECT_TRUE(mentions(error_of(read_csv(text, {{"host"}})), error));
  }
  const CsvTable commas;
  const CsvTable semicolons{.delimiter = ';'};
  EXPECT_EQ(*commas.number("10,2"), 10.2);
  EXPECT_EQ(*semicolons.number("1,500"), 1.5);
  EXPECT_FALSE(commas.number("1,500"));
  EXPECT_FALSE(semicolons.number("1.500"));
  for (const char* cell : {"1.500,25", "1,500.25", "1 500,25", "1\u202f500,250", "1'500.25"})
    EXPECT_EQ(*semicolons.number(cell), 1500.25) << cell;
  for (const char* cell : {"1.50,25", "10.100.200.250", "1,500,25", "0.500,25"})
    EXPECT_FALSE(semicolons.number(cell)) << cell;
}

}  // namespace
}  // namespace migrate::test
