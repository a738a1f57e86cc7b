#include "base/records.hpp"

#include <fmt/core.h>

#include <map>

#include "base/pattern.hpp"
#include "base/text.hpp"
#include "base/yaml_parser.hpp"

namespace migrate {
namespace {

constexpr std::size_t kMaxCells = 2'000'000;

// A list, such as a device's tags, reads as it would in CSV.
std::string cell_of(const YamlNode& field) {
  if (!field.is_list()) return std::string(trim(field.text));
  std::vector<std::string> items;
  items.reserve(field.children.size());
  for (const YamlNode& item : field.children) items.push_back(item.text);
  return join(items, ",");
}

Result<CsvTable> table_of(const YamlNode& records, const std::vector<CsvTable::Names>& required) {
  CsvTable table;
  std::map<std::string, std::size_t> columns;
  for (const YamlNode& record : records.children) {
    if (!record.is_map()) return Error{fmt::format("line {}: expected a map of columns", record.place.line)};
    for (const YamlNode& field : record.children) {
      if (columns.emplace(column_name(field.key), columns.size()).second)
        table.header.push_back(column_name(field.key));
    }
  }
  for (const CsvTable::Names& names : required) {
    if (!table.column(names)) return Error{fmt::format("no entry of the list has a `{}`", names.front())};
  }
  if (records.children.size() * columns.size() > kMaxCells) return Error{fmt::format("more than {} cells", kMaxCells)};
  for (const YamlNode& record : records.children) {
    CsvTable::Row row{record.place.line, std::vector<std::string>(columns.size())};
    for (const YamlNode& field : record.children) row.cells[columns.at(column_name(field.key))] = cell_of(field);
    table.rows.push_back(std::move(row));
  }
  return table;
}

}  // namespace

bool is_list_of_records(std::string_view text) {
  static const Pattern list_of_maps(R"(\A\s*(?:(?:#.*|---)\n\s*)*(?:\[\s*\{|-\s+(?:\{|"?\w+"?:\s)))");
  return list_of_maps.found_in(text);
}

Result<CsvTable> read_table(std::string_view text, const std::vector<CsvTable::Names>& required) {
  if (!is_list_of_records(text)) return read_csv(text, required);
  Diagnostics diagnostics;
  const auto records = parse_yaml(std::make_shared<SourceFile>(SourceFile{"", std::string(text)}), diagnostics);
  if (records && diagnostics.empty()) return table_of(*records, required);
  const Diagnostic& error = diagnostics.errors().front();
  return Error{fmt::format("line {}: {}", error.place.line, error.message)};
}

}  // namespace migrate
