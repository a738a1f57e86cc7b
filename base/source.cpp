#include "base/source.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>

#include "base/files.hpp"
#include "base/sha256.hpp"
#include "base/text.hpp"

namespace migrate {
namespace {

void append_utf8(unsigned code, std::string& out) {
  const unsigned trailing = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  out += static_cast<char>(trailing ? (0xff80U >> trailing) | (code >> (6 * trailing)) : code);
  for (unsigned i = trailing; i-- > 0;) out += static_cast<char>(0x80 | ((code >> (6 * i)) & 0x3f));
}

Result<std::string> from_utf16(std::string_view bytes, bool big_endian) {
  if (bytes.size() % 2) return Error{"it looks like UTF-16 but is cut short; save it as UTF-8"};
  const auto unit = [&](std::size_t at) {
    const unsigned first = static_cast<unsigned char>(bytes[at]);
    const unsigned second = static_cast<unsigned char>(bytes[at + 1]);
    return big_endian ? first << 8 | second : second << 8 | first;
  };
  std::string text;
  for (std::size_t at = 0; at < bytes.size(); at += 2) {
    unsigned code = unit(at);
    if ((code & 0xfc00) == 0xd800 && at + 2 < bytes.size() && (unit(at + 2) & 0xfc00) == 0xdc00) {
      at += 2;
      code = 0x10000 + ((code & 0x3ff) << 10 | (unit(at) & 0x3ff));
    }
    append_utf8(code, text);
  }
  return text;
}

// A lone CR ends a line only in a file that has no LF; elsewhere someone may have meant it.
std::string with_lf(std::string_view text) {
  const bool has_lf = contains(text, "\n");
  std::string plain;
  for (std::size_t at = text.find('\r'); at != std::string_view::npos; at = text.find('\r')) {
    const std::size_t end = std::min(text.find_first_not_of('\r', at), text.size());
    plain += text.substr(0, at);
    if (!has_lf || (end < text.size() && text[end] != '\n')) plain.append(end - at, has_lf ? '\r' : '\n');
    text.remove_prefix(end);
  }
  return plain.append(text);
}

}  // namespace

Result<std::string> decode_text(std::string_view bytes) {
  const bool big_endian = bytes.starts_with("\xfe\xff") || (bytes.size() > 1 && bytes[0] == '\0');
  const bool little_endian = bytes.starts_with("\xff\xfe") || (bytes.size() > 1 && bytes[1] == '\0');
  Result<std::string> decoded = big_endian || little_endian ? from_utf16(bytes, big_endian) : std::string(bytes);
  if (!decoded) return decoded;
  std::string_view unmarked = *decoded;
  while (unmarked.starts_with("\uFEFF")) unmarked.remove_prefix(3);
  if (unmarked.starts_with("PK\3\4")) return Error{"it is a workbook or an archive; save the sheet as CSV (UTF-8)"};
  if (unmarked.find('\0') != std::string_view::npos) return Error{"it is not text (it holds NUL bytes)"};
  std::string text = with_lf(unmarked);
  if (is_utf8(text)) return text;
  const std::vector<std::string_view> lines = split_lines(text);
  const auto bad = std::find_if_not(lines.begin(), lines.end(), is_utf8);
  return Error{fmt::format("line {} is not UTF-8, and its encoding cannot be known; save the file as UTF-8",
                           bad - lines.begin() + 1)};
}

Result<Source> read_source(const std::string& path) {
  const Result<std::string> bytes = read_all(File(std::fopen(path.c_str(), "rbe")), kMaxFileBytes);
  Result<std::string> text = bytes ? decode_text(*bytes) : bytes;
  if (!text) return Error{fmt::format("cannot read {}: {}", path, text.error().message)};
  return std::make_shared<const SourceFile>(SourceFile{path, std::move(*text)});
}

Source read_source(const std::string& path, const Place& named_at, Diagnostics& diagnostics) {
  Result<Source> source = read_source(path);
  if (source) return std::move(*source);
  const std::string name = path.substr(path.rfind('/') + 1);
  diagnostics.error(named_at, source.error().message,
                    path_exists(path) ? "" : did_you_mean(name, names_in_folder(path_beside(path, "."))));
  return nullptr;
}

std::string fingerprint_of(std::string_view text) { return "sha256:" + sha256(text); }

}  // namespace migrate
