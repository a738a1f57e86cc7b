#include "base/secret_forms.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>

#include "base/base64.hpp"
#include "base/text.hpp"
#include "base/utf8.hpp"

namespace migrate {
namespace {

// A shorter piece of base64 would match by chance.
constexpr std::size_t kShortestBase64 = 6;

enum class HexCase { lower, upper };

std::string in_hex(std::uint32_t number, int digits, HexCase letters) {
  return letters == HexCase::lower ? fmt::format("{:0{}x}", number, digits) : fmt::format("{:0{}X}", number, digits);
}

std::string in_single_quotes(std::string_view text) {
  std::string quoted;
  for (const char letter : text) quoted += letter == '\'' ? std::string(R"('\'')") : std::string(1, letter);
  return quoted;
}

std::uint32_t code_point_of(std::string_view character) {
  if (character.size() == 1) return static_cast<unsigned char>(character[0]);
  std::uint32_t point = static_cast<unsigned char>(character[0]) & (0x7FU >> character.size());
  for (const char byte : character.substr(1)) point = point << 6U | (static_cast<unsigned char>(byte) & 0x3FU);
  return point;
}

std::string as_unicode_escape(std::uint32_t point, HexCase letters) {
  if (point < 0x10000) return "\\u" + in_hex(point, 4, letters);
  return as_unicode_escape(0xD800 + ((point - 0x10000) >> 10U), letters) +
         as_unicode_escape(0xDC00 + (point & 0x3FFU), letters);
}

struct JsonStyle {
  bool ascii_only = false;
  bool escapes_slash = false;
  std::string_view as_unicode;  // printable characters that become \uXXXX
  HexCase letters = HexCase::lower;
};

std::string in_json(std::string_view text, const JsonStyle& style) {
  constexpr std::string_view kSpecial = "\"\\\b\f\n\r\t";
  constexpr std::string_view kTheirLetters = "\"\\bfnrt";
  std::string escaped;
  while (!text.empty()) {
    const std::string_view character = text.substr(0, std::max<std::size_t>(utf8_length(text), 1));
    const std::uint32_t point = code_point_of(character);
    const std::size_t special = kSpecial.find(character);
    const bool chosen = contains(style.as_unicode, character) || (style.ascii_only && point >= 0x7F);
    if (chosen || (point < 0x20 && special == std::string::npos)) {
      escaped += as_unicode_escape(point, style.letters);
    } else if (special != std::string::npos) {
      escaped += {'\\', kTheirLetters[special]};
    } else {
      escaped += character == "/" && style.escapes_slash ? "\\/" : character;
    }
    text.remove_prefix(character.size());
  }
  return escaped;
}

std::string in_url(std::string_view text, std::string_view unescaped, bool plus_for_space, HexCase letters) {
  std::string escaped;
  for (const char byte : text) {
    const bool is_plain = (byte >= '0' && byte <= '9') || (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z');
    if (is_plain || unescaped.find(byte) != std::string::npos) {
      escaped += byte;
    } else {
      escaped += byte == ' ' && plus_for_space ? "+" : "%" + in_hex(static_cast<unsigned char>(byte), 2, letters);
    }
  }
  return escaped;
}

std::string url_safe(std::string base64) {
  std::ranges::replace(base64, '+', '-');
  std::ranges::replace(base64, '/', '_');
  return base64;
}

}  // namespace

Names escaped_forms(std::string_view text) {
  Names forms{in_single_quotes(text)};
  // jq and JavaScript; Python; Java; PHP; Go; Gson; .NET.
  for (const JsonStyle& style :
       {JsonStyle{}, JsonStyle{.ascii_only = true}, JsonStyle{.ascii_only = true, .letters = HexCase::upper},
        JsonStyle{.ascii_only = true, .escapes_slash = true}, JsonStyle{.as_unicode = "<>&"},
        JsonStyle{.as_unicode = "<>&='"},
        JsonStyle{.ascii_only = true, .as_unicode = "<>&'\"+`", .letters = HexCase::upper}}) {
    forms.push_back(in_json(text, style));
  }
  // RFC 3986; a path; encodeURIComponent; encodeURI; an HTML form; PHP.
  for (const char* unescaped : {"-._~", "-._~/", "-._~!*'()", "-._~!*'();/?:@&=+$,#", "-._*", "-._"}) {
    for (const HexCase letters : {HexCase::upper, HexCase::lower}) {
      append(forms, {in_url(text, unescaped, false, letters), in_url(text, unescaped, true, letters)});
    }
  }
  return forms;
}

Names base64_forms(std::string_view text) {
  Names forms{encode_base64(text), encode_base64(std::string(text) + "\n")};
  // Each character holds six bits. Those at the ends that also hold a neighbour's are left out.
  for (std::size_t bytes_before = 0; bytes_before < 3; ++bytes_before) {
    const std::string whole = encode_base64(std::string(bytes_before, ' ').append(text));
    const std::size_t first = (bytes_before * 8 + 5) / 6;
    const std::size_t end = (bytes_before + text.size()) * 8 / 6;
    if (end >= first + kShortestBase64) forms.push_back(whole.substr(first, end - first));
  }
  for (const std::string& form : Names(forms)) forms.push_back(url_safe(form));
  return forms;
}

Names base64_lines(std::string_view text) {
  const std::string stable = encode_base64(text).substr(0, text.size() * 8 / 6);
  Names lines;
  for (const std::size_t width : {64, 76}) {
    for (std::size_t start = 0; start + kShortestBase64 <= stable.size(); start += width) {
      lines.push_back(stable.substr(start, width));
    }
  }
  return lines;
}

}  // namespace migrate
