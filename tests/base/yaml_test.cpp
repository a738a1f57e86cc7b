
#include <gtest/gtest.h>

#include "base/json.hpp"
#include "base/yaml_parser.hpp"
#include "tests/support/errors.hpp"

namespace migrate::test {
namespace {

using Pairs = std::vector<std::pair<std::string, std::string>>;

// The tree as JSON, or the errors.
std::string read(const std::string& text, YamlDialect dialect = YamlDialect::strict) {
  Diagnostics diagnostics;
  const auto root = parse_yaml(std::make_shared<const SourceFile>(SourceFile{"f", text}), diagnostics, dialect);
  return diagnostics.empty() ? to_json(value_of(*root)) : listed(diagnostics);
}

TEST(Yaml, ReadsScalarsAsWritten) {
  for (const auto& [text, json] : Pairs{
           {"[yes, n, off, 'no', True, true, 010, 08, 1.10, '7', ~, 'null']",
            R"(["yes","n","off","no","True",true,"010","08",1.10,"7",null,"null"])"},
           {"run: '! grep -q x f'\nb: !!str 1\nc: a ! b", R"({"run":"! grep -q x f","b":"1","c":"a ! b"})"},
           {"run: |\n  ! grep \"a # b\n", R"({"run":"! grep \"a # b\n"})"},
           {"a: \"one\n  two\n\n  \\\" three\"\nb: 'it''s'", R"({"a":"one two\n\" three","b":"it's"})"},
           {"- k: \"one\n    two\n  \"\n- &x \"three\n  four\"", R"([{"k":"one two "},"three four"])"},
           {"title: Ana's step # a comment", R"({"title":"Ana's step"})"},
           {"é: \"é\"\n'k': \"v\"", R"({"é":"é","k":"v"})"},
           {"---\na: 1\n---\n# nothing\n", R"({"a":1})"},
           {"# nothing", "null"},
       }) {
    EXPECT_EQ(read(text), json) << text;
  }
}

TEST(Yaml, WrittenKeysWinOverMergedOnes) {
  EXPECT_EQ(read("- &a {x: 1, y: 1}\n- &b {y: 2, z: 2}\n- {<<: [*a, *b], x: 3}\n- {'<<': 4}"),
            R"([{"x":1,"y":1},{"y":2,"z":2},{"x":3,"y":1,"z":2},{"<<":4}])");
}

TEST(Yaml, RefusesWhatWouldBeMisread) {
  for (const auto& [text, error] : Pairs{
           {"a: 1\nb: 2\na: 3", "f:3:1 duplicate key 'a' | It is also on line 1"},
           {"é: 1\nrun: ! grep -q x f", "f:2:6 YAML reads a leading '!' as a tag"},
           {"run: &a ! grep -q x f", "leading '!'"},
           {"run: ! \"grep\"", "leading '!'"},
           {"run: ! [ -f x ]", "leading '!'"},
           {"run:\n  ! grep -q x f", "leading '!'"},
           {"hosts: !gpu007", "leading '!'"},
           {"a: \"open\nb: 1\n", "f:1:4 this quote is never closed"},
           {"a: 'open\nb: 1\n", "f:1:4 this quote is never closed"},
           {"- run: \"open\n  sudo: true\n  title: x\"\n", "f:1:8 this quote is never closed"},
           {"run: echo \"a # b\"", "f:1:6 YAML reads ' #' as the start of a comment"},
           {"a: 1\n---\nb: 2", "f:2:1 more text after the end"},
           {"[a] b", "more text after the end"},
           {",", "more text after the end"},
           {"a: {{ x }}", "Unquoted {{ x }} is a map"},
           {"a: {b: ${{ vars.x }}}", "put ${{ ... }} in quotes"},
           {"a:\n\tb: 1", "Indent with spaces"},
           {"a: &a [1, *a]", "f:1:11 this alias is inside the value that it names"},
           {"vars:\n  a:\u00a01", "f:2:3 a no-break space"},
           {"a: *nowhere", "invalid YAML"},
           {"a: {<<: 1}", "'<<' takes a map"},
           {"a: 1\x04\nb: 2", "f:1:5 a control character"},
           {"a: \"\\0\"", "NUL"},
       }) {
    EXPECT_TRUE(mentions(read(text), error)) << text;
  }
}

TEST(Yaml, KeepsItsLimits) {
  std::string wide = "a0: &a0 [x, x]\n";
  std::string deep = wide;
  for (int level = 1; level < 80; ++level) {
    const std::string name = "a" + std::to_string(level);
    const std::string alias = "*a" + std::to_string(level - 1);
    wide += name + ": &" + name + " [" + alias + ", " + alias + "]\n";
    deep += name + ": &" + name + " [" + alias + "]\n";
  }
  EXPECT_TRUE(mentions(read(wide), "aliases expand to more than 32 MiB"));
  EXPECT_TRUE(mentions(read(deep), "nested more than 64 deep"));
  EXPECT_TRUE(mentions(read(std::string(600, '[') + std::string(600, ']')), "nested more than 64 deep"));
  EXPECT_TRUE(mentions(read(std::string(500'000, '[')), "more than 400000 values"));
  EXPECT_TRUE(mentions(read(std::string(5 << 20, 'a')), "at most 4 MiB"));
}

TEST(Yaml, AnEmptyValueIsPlacedAtItsKey) {
  Diagnostics diagnostics;
  const auto root = parse_yaml(std::make_shared<const SourceFile>(SourceFile{"f", "a:\n\n\nb: 1"}), diagnostics);
  EXPECT_EQ(root->find("a")->place.line, 1);
}

TEST(Yaml, ReadsAnsiblesDialect) {
  EXPECT_EQ(read("a: 1\na: yes\nb: !vault |\n  $ANSIBLE_VAULT;1.1\nc: !unsafe 'no'\nno: Off", YamlDialect::ansible),
            R"({"a":true,"b":"$ANSIBLE_VAULT;1.1\n","c":"no","no":false})");
}

}  // namespace
}  // namespace migrate::test
