#include "inventory/asset_list.hpp"

// A spreadsheet with one host a row.
#include <fmt/core.h>

#include "base/csv.hpp"
#include "base/text.hpp"
#include "base/yaml.hpp"
#include "inventory/node_set.hpp"

namespace migrate {
namespace {

// A total, or the header again on a later page.
bool is_spreadsheet_furniture(std::string_view cell, const std::string& heading) {
  const std::string word = column_name(cell.substr(0, cell.find(':')));
  return word == heading || word == "total" || word == "totals" || word == "subtotal" || word == "grand_total";
}

// Where semicolons separate the cells, 10,2 is a decimal number.
Value value_in(const CsvTable& table, const std::string& cell) {
  const bool decimal_comma = table.delimiter == ';' && contains(cell, ",") && table.number(cell);
  std::string text = cell;
  if (decimal_comma) text[text.find(',')] = '.';
  return number_or_text(text);
}

}  // namespace

void read_csv_inventory(const Source& source, InventoryBuilder& builder) {
  const CsvTable::Names host_names{"hostname", "host_name", "host", "node", "node_name", "nodename", "name"};
  const Result<CsvTable> table = read_csv(source->text, {host_names});
  if (!table) return builder.diagnostics().error({source}, table.error().message);
  const std::size_t host = *table->column(host_names);
  const auto address = table->column({"ansible_host", "address", "ip", "ip_address"});
  const auto groups = table->column({"groups", "group", "roles", "role"});
  std::map<std::string, int> lines;
  for (const CsvTable::Row& row : table->rows) {
    const Place place{source, row.line};
    if (row.cells[host].empty()) builder.diagnostics().error(place, "this row has no host name");
    if (is_spreadsheet_furniture(row.cells[host], table->header[host])) continue;
    if (split_words(row.cells[host]).size() > 1) {
      builder.diagnostics().error(place, fmt::format("'{}' cannot be a host's name", row.cells[host]),
                                  "Keep notes and totals out of the host column.");
      continue;
    }
    Value::Map variables;
    for (std::size_t column = 0; column < row.cells.size(); ++column) {
      if (column == host || row.cells[column].empty() || table->header[column].empty()) continue;
      variables.emplace_back(column == address ? "ansible_host" : table->header[column],
                             value_in(*table, row.cells[column]));
    }
    for (const std::string& name : builder.add_hosts("all", row.cells[host], variables, place)) {
      if (const auto [first, fresh] = lines.emplace(name, row.line); !fresh) {
        builder.diagnostics().error(place, fmt::format("{} is also on line {}", name, first->second));
      }
    }
    if (!groups) continue;
    for (const std::string_view group : split_outside_brackets(row.cells[*groups], ",;| \n")) {
      builder.add_hosts(std::string(group), row.cells[host], {}, place);
    }
  }
}

}  // namespace migrate
