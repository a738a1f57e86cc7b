#include "steps/slurm/log_pattern.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace migrate::steps::slurm {
namespace {

constexpr std::int64_t kWidestPadding = 10;

std::string field_for(char letter, std::size_t width, const LogFields& fields) {
  const auto number = [&](const std::string& digits) {
    return digits.empty() ? "*" : std::string(width - std::min(width, digits.size()), '0') + digits;
  };
  switch (letter) {
    case '%':
      return "%";
    case 'A':
      return number(fields.job);
    case 'j':
      return number(fields.own);
    case 'a':
      return number(fields.task);
    case 'x':
      return fields.name;
    case 'u':
      return fields.user;
    default:
      return "*";
  }
}

}  // namespace

std::string log_file(std::string_view pattern, std::string_view workdir, const LogFields& fields) {
  std::string file = pattern.starts_with('/') ? "" : std::string(workdir) + "/";
  // A backslash anywhere switches the replacements off.
  const bool is_literal = contains(pattern, "\\");
  for (std::size_t at = 0; at < pattern.size(); ++at) {
    const auto letter = pattern.find_first_not_of("0123456789", at + 1);
    if (is_literal || pattern[at] != '%' || letter == std::string_view::npos) {
      if (pattern[at] != '\\') file += pattern[at];
      continue;
    }
    const double width = parse_number(pattern.substr(at + 1, letter - at - 1)).value_or(0);
    file += field_for(pattern[letter], static_cast<std::size_t>(std::min<double>(width, kWidestPadding)), fields);
    at = letter;
  }
  return file;
}

LogFiles log_files(const JobRecord& record, LogFields fields) {
  fields.name = record.name;
  fields.user = record.owner.name;
  if (!record.is_array() && fields.own.empty()) fields.own = fields.job;
  Names patterns = record.step_logs;
  const auto output = value_of(record.options(), "output");
  patterns.push_back(!output.empty() ? output : record.is_array() ? "slurm-%A_%a.out" : "slurm-%j.out");
  if (has_option(record.options(), "error")) patterns.push_back(value_of(record.options(), "error"));

  LogFiles files;
  for (const auto& pattern : patterns) files.all.push_back(log_file(pattern, record.workdir, fields));
  files.output = files.all.front();
  files.errors = record.step_logs.empty() ? files.all.back() : files.all[record.step_logs.size() - 1];
  return files;
}

}  // namespace migrate::steps::slurm
