#include "base/source.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>

#include "base/file_stamps.hpp"
#include "base/files.hpp"
#include "base/sha256.hpp"
#include "base/text.hpp"
#include "base/utf8.hpp"

namespace migrate {
namespace {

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
  using Stop = Transcoded::Stop;
  const Transcoded decoded = to_utf8(bytes);
  std::string_view unmarked = decoded.text;
  while (unmarked.starts_with("\uFEFF")) unmarked.remove_prefix(3);  // some tools add a mark at each save
  if (unmarked.starts_with("PK\3\4")) return Error{"it is a workbook or an archive; save the sheet as CSV (UTF-8)"};
  std::string text = with_lf(unmarked);
  if (decoded.stop == Stop::end) return text;
  if (decoded.stop == Stop::cut_short) return Error{"it looks like UTF-16 but is cut short; save it as UTF-8"};
  if (decoded.stop == Stop::nul) return Error{"it is not text (it holds NUL bytes)"};
  return Error{fmt::format("line {} is not UTF-8, and its encoding cannot be known; save the file as UTF-8",
                           std::ranges::count(text, '\n') + 1)};
}

Result<Source> read_source(const std::string& path) {
  FileStamps::note(path);
  const Result<std::string> bytes = read_all(File(std::fopen(path.c_str(), "rbe")), kMaxFileBytes);
  Result<std::string> text = bytes ? decode_text(*bytes) : bytes;
  if (!text) return Error{fmt::format("cannot read {}: {}", path, text.error().message)};
  return std::make_shared<const SourceFile>(SourceFile{path, std::move(*text)});
}

Source read_source(const std::string& path, const Place& named_at, Diagnostics& diagnostics) {
  Result<Source> source = read_source(path);
  if (source) return std::move(*source);
  diagnostics.error(named_at, source.error().message,
                    path_exists(path) ? "" : did_you_mean(file_name(path), names_in_folder(path_beside(path, "."))));
  return nullptr;
}

std::string fingerprint_of(std::string_view text) { return "sha256:" + sha256(text); }

}  // namespace migrate
