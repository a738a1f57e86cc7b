#include "orchestrator/board/web/message.hpp"

#include <fmt/core.h>

#include <cctype>
#include <charconv>

#include "base/text.hpp"

namespace migrate::board {
namespace {

std::string percent_decoded(std::string_view text) {
  std::string bytes;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const std::string_view digits = text.substr(at + 1, 2);
    unsigned char byte = 0;
    const char* const end = digits.data() + digits.size();
    if (text[at] == '%' && digits.size() == 2 && std::from_chars(digits.begin(), end, byte, 16).ptr == end) {
      bytes += static_cast<char>(byte);
      at += 2;
    } else {
      bytes += text[at] == '+' ? ' ' : text[at];
    }
  }
  return bytes;
}

std::string percent_encoded(std::string_view bytes) {
  std::string text;
  for (const char letter : bytes) {
    const auto byte = static_cast<unsigned char>(letter);
    const bool is_plain = std::isalnum(byte) != 0 || contains("-._/", {&letter, 1});
    text += is_plain ? std::string(1, letter) : fmt::format("%{:02X}", byte);
  }
  return text;
}

}  // namespace

const std::string& Fields::operator[](std::string_view name) const {
  static const std::string none;
  const auto found = fields_.find(name);
  return found == fields_.end() ? none : found->second;
}

Fields& Fields::set(std::string name, std::string value) {
  fields_[std::move(name)] = std::move(value);
  return *this;
}

Fields parse_query(std::string_view text) {
  Fields query;
  for (const std::string_view pair : split(text, '&')) {
    const std::size_t equals = pair.find('=');
    if (equals != std::string_view::npos)
      query.set(percent_decoded(pair.substr(0, equals)), percent_decoded(pair.substr(equals + 1)));
  }
  return query;
}

std::string query_text(const Fields& query) {
  std::vector<std::string> pairs;
  for (const auto& [name, value] : query.all()) {
    if (!value.empty()) pairs.push_back(percent_encoded(name) + "=" + percent_encoded(value));
  }
  return join(pairs, "&");
}

}  // namespace migrate::board
