#include "base/masker.hpp"

#include <gtest/gtest.h>

#include <random>

#include "base/base64.hpp"

namespace migrate {
namespace {

TEST(Masker, KnowsHowLibrariesEscapeASecret) {
  const Masker masker({"a/b <c>'é😀\"~"});
  for (const char* form : {
           R"(a/b <c>'é😀\"~)",                                    // jq
           R"(a/b <c>'\u00e9\ud83d\ude00\"~)",                     // Python
           R"(a\/b <c>'\u00e9\ud83d\ude00\"~)",                    // PHP
           R"(a/b \u003cc\u003e'é😀\"~)",                          // Go
           R"(a/b \u003Cc\u003E\u0027\u00E9\uD83D\uDE00\u0022~)",  // .NET
           "a/b%20%3Cc%3E%27%C3%A9%F0%9F%98%80%22~",               // a path
           "a%2Fb+%3Cc%3E%27%C3%A9%F0%9F%98%80%22%7E",             // a form
           "a%2fb%20%3cc%3e%27%c3%a9%f0%9f%98%80%22~",             // curl
           "a%2Fb%20%3Cc%3E'%C3%A9%F0%9F%98%80%22~",               // JavaScript
       }) {
    EXPECT_EQ(masker.mask(std::string("[") + form + "]"), "[***]") << form;
  }
  EXPECT_EQ(masker.mask("a/b and other text"), "a/b and other text");
}

TEST(Masker, FindsBase64AtAnyOffsetAndHoweverItIsWrapped) {
  std::mt19937 random(1);
  const auto bytes = [&](std::size_t count) {
    std::string text(count, 0);
    for (char& byte : text) byte = static_cast<char>('!' + random() % 94);
    return text;
  };
  for (int round = 0; round < 300; ++round) {
    const std::string before = bytes(random() % 90);
    const std::string secret = bytes(6 + random() % 120);
    const std::string plain = encode_base64(before + secret + bytes(random() % 90));
    const std::size_t width = 20 + random() % 60;
    std::string wrapped;
    for (std::size_t at = 0; at < plain.size(); at += width) wrapped += plain.substr(at, width) + "\n";

    std::string blotted = Masker({secret}).blot(wrapped, false, false);
    ASSERT_EQ(blotted.size(), wrapped.size());
    std::erase(blotted, '\n');
    const std::size_t first = (before.size() * 8 + 5) / 6;
    const std::size_t end = (before.size() + secret.size()) * 8 / 6;
    EXPECT_EQ(blotted.substr(first, end - first), std::string(end - first, '*')) << round;
    EXPECT_EQ(blotted.substr(0, first), plain.substr(0, first)) << round;
  }
}

}  // namespace
}  // namespace migrate
