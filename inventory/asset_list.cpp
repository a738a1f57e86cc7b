#include "inventory/asset_list.hpp"

// A spreadsheet with one host a row, or NetBox's list of devices.
#include <fmt/core.h>

#include <algorithm>

#include "base/lists.hpp"
#include "base/pattern.hpp"
#include "base/records.hpp"
#include "base/text.hpp"
#include "base/yaml.hpp"
#include "inventory/node_set.hpp"

namespace migrate {
namespace {

using Row = CsvTable::Row;

constexpr std::size_t kLinesNamed = 10;

const Names kHostColumns{"hostname", "host_name", "host", "node", "node_name", "nodename", "name"};
const Names kAddressColumns{"ansible_host", "address", "ip", "ip_address"};
// They stay variables too. The first that is filled in gives the address of a row that has no other.
const Names kPrimaryAddressColumns{"primary_ip",   "ipv4_address", "primary_ip4", "primary_ipv4",
                                   "ipv6_address", "primary_ip6",  "primary_ipv6"};
const Names kRoleColumns{"role", "device_role"};
const Names kNetboxColumns{"manufacturer", "device_type", "device_role", "tenant"};

// A total, or the header again on a later page.
bool is_spreadsheet_furniture(std::string_view cell, const std::string& heading) {
  const std::string word = column_name(cell.substr(0, cell.find(':')));
  return word == heading || word == "total" || word == "totals" || word == "subtotal" || word == "grand_total";
}

std::string without_prefix_length(const std::string& cell) {
  static const Pattern interface_address(R"(\A([\d.]+|[[:xdigit:]]*:[[:xdigit:]:.]+)/\d{1,3}\z)");
  const auto found = interface_address.search(cell);
  return found ? std::string((*found)[1]) : cell;
}

// "GPU Server" and "gpu-server" are both gpu_server.
std::string group_name_of(std::string_view role) {
  static const Pattern word(R"([\pL\pN\pM]+)");
  Names words;
  for (const Pattern::Groups& found : word.search_all(role)) words.push_back(to_lower(found[0]));
  return join(words, "_");
}

class AssetReader {
 public:
  AssetReader(const CsvTable& table, Source source, InventoryBuilder& builder)
      : table_(table),
        source_(std::move(source)),
        builder_(builder),
        host_(*table.column(kHostColumns)),
        address_(table.column(kAddressColumns)),
        groups_(table.column({"groups", "group", "roles"})),
        role_(table.column(kRoleColumns)) {
    const bool has_site = table.column({"site"}).has_value();
    const bool has_status = table.column({"status"}).has_value();
    lists_devices_ = table.header[host_] == "name" && (role_ || has_site || has_status || table.column(kNetboxColumns));
    is_netbox_ = lists_devices_ && (has_site || has_status) && table.column(kNetboxColumns);
  }

  void read() {
    for (const Row& row : table_.rows) read_row(row);
    note_rows_left_out();
    for (std::size_t column = 0; column < table_.header.size(); ++column) check_thousands(column);
  }

 private:
  void read_row(const Row& row) {
    const Place place{source_, row.line};
    const std::string& pattern = row.cells[host_];
    Diagnostics& diagnostics = builder_.diagnostics();
    if (is_spreadsheet_furniture(pattern, table_.header[host_])) return;
    if (lists_devices_ && !names_a_host(pattern)) return left_out_.push_back(&row);
    if (pattern.empty()) return diagnostics.error(place, "this row has no host name");
    if (split_words(pattern).size() > 1) {
      return diagnostics.error(place, fmt::format("'{}' cannot be a host's name", pattern),
                               "Keep notes and totals out of the host column.");
    }
    for (const std::string& name : builder_.add_hosts("all", pattern, variables_of(row), place)) {
      if (const auto [first, fresh] = lines_.emplace(name, row.line); !fresh)
        diagnostics.error(place, fmt::format("{} is also on line {}", name, first->second),
                          "Keep one row for each name. From NetBox, export one site at a time.");
    }
    for (const std::string& group : groups_of(row)) builder_.add_hosts(group, pattern, {}, place);
  }

  // A PDU or a patch panel may have any name, or none. NetBox calls a stack's unnamed member "STACK:2".
  bool names_a_host(const std::string& cell) const {
    if (split_words(cell).size() != 1) return false;
    return cell.find_first_of("[,") != std::string::npos ||
           is_host_name(is_netbox_ ? cell : cell.substr(0, cell.find(':')));
  }

  Value::Map variables_of(const Row& row) const {
    Value::Map variables;
    for (std::size_t column = 0; column < row.cells.size(); ++column) {
      const std::string& name = table_.header[column];
      const std::string& cell = row.cells[column];
      if (column == host_ || column == address_ || cell.empty() || name.empty()) continue;
      const bool is_address = name == "oob_ip" || has(kPrimaryAddressColumns, name);
      variables.emplace_back(name, is_address ? Value(without_prefix_length(cell)) : value_in(cell));
    }
    if (const std::string address = address_in(row); !address.empty())
      variables.emplace_back("ansible_host", without_prefix_length(address));
    return variables;
  }

  std::string address_in(const Row& row) const {
    if (address_ && !row.cells[*address_].empty()) return row.cells[*address_];
    for (const std::string& name : kPrimaryAddressColumns) {
      const auto column = lists_devices_ ? table_.column({name}) : std::nullopt;
      if (column && !row.cells[*column].empty()) return row.cells[*column];
    }
    return "";
  }

  // Where semicolons separate the cells, 10,2 is a decimal number. 1.250,5 and 1,250.5 are numbers anywhere.
  Value value_in(const std::string& cell) const {
    if (const auto plain = without_thousands_marks(cell)) return number_or_text(*plain);
    std::string text = cell;
    if (has_decimal_comma(cell)) text[text.find(',')] = '.';
    return number_or_text(text);
  }

  bool has_decimal_comma(const std::string& cell) const {
    return table_.delimiter == ';' && contains(cell, ",") && table_.number(cell);
  }

  Names groups_of(const Row& row) const {
    Names groups;
    if (groups_) {
      for (const auto group : split_outside_brackets(row.cells[*groups_], ",;| \n")) groups.emplace_back(group);
    }
    if (!role_ || (groups_ && !is_netbox_)) return groups;
    for (const std::string_view role : split_outside_brackets(row.cells[*role_], ",;|\n")) {
      const std::vector<std::string_view> words = split_words(role);
      // In a plain sheet, "gpu ib" is a list of groups, and "GPU Server" is one title.
      const bool is_title = is_netbox_ || (words.size() > 1 && to_lower(role) != role);
      if (!is_title || words.size() == 1) groups.insert(groups.end(), words.begin(), words.end());
      if (const std::string name = group_name_of(role); is_title && !name.empty()) groups.push_back(name);
    }
    return groups;
  }

  void note_rows_left_out() {
    if (left_out_.empty()) return;
    Names rows;
    for (const Row* row : left_out_) {
      const std::string& name = row->cells[host_];
      const std::string role = role_ ? row->cells[*role_] : "";
      const std::string what = !name.empty()  ? "'" + excerpt_of(name, 40) + "'"
                               : role.empty() ? "unnamed"
                                              : "unnamed " + excerpt_of(role, 40);
      rows.push_back(fmt::format("line {} ({})", row->line, what));
    }
    builder_.note({{source_, left_out_.front()->line},
                   fmt::format("{} no host name, and {} left out: {}",
                               count_of(rows.size(), "row") + (rows.size() == 1 ? " has" : " have"),
                               rows.size() == 1 ? "is" : "are", join(abridged(rows, kLinesNamed), ", ")),
                   "To make one a host, give it a name of letters, digits, '.', '_' and '-'."});
  }

  // Under semicolons, 1.250 may be a version, or 1250. Beside a decimal comma it cannot be taken as it stands.
  void check_thousands(std::size_t column) {
    static const Pattern could_be_thousands(R"(\A-?[1-9]\d{0,2}\.\d{3}\z)");
    if (table_.delimiter != ';' || column == host_ || table_.header[column].empty()) return;
    const auto is_host_row = [&](const Row& row) {
      return !is_spreadsheet_furniture(row.cells[host_], table_.header[host_]) && names_a_host(row.cells[host_]);
    };
    const bool uses_commas =
        std::ranges::any_of(table_.rows, [&](const Row& row) { return has_decimal_comma(row.cells[column]); });
    for (const Row& row : table_.rows) {
      const std::string& cell = row.cells[column];
      if (!could_be_thousands.found_in(cell) || !is_host_row(row)) continue;
      const std::size_t mark = cell.find('.');
      Diagnostic doubt{{source_, row.line},
                       fmt::format("'{}' under '{}' could be a decimal or thousands", cell, table_.header[column]),
                       fmt::format("Write {0}{1} or {0},{1}.", cell.substr(0, mark), cell.substr(mark + 1))};
      if (!uses_commas) {
        doubt.message += ", and is read as a decimal";
        return builder_.note(std::move(doubt));
      }
      builder_.diagnostics().error(doubt.place, doubt.message, doubt.hint);
    }
  }

  const CsvTable& table_;
  Source source_;
  InventoryBuilder& builder_;
  std::size_t host_;
  std::optional<std::size_t> address_;
  std::optional<std::size_t> groups_;
  std::optional<std::size_t> role_;
  bool lists_devices_ = false;  // of which some may be no hosts
  bool is_netbox_ = false;
  std::map<std::string, int> lines_;
  std::vector<const Row*> left_out_;
};

}  // namespace

void read_asset_list(const Source& source, InventoryBuilder& builder) {
  const Result<CsvTable> table = read_table(source->text, {kHostColumns});
  if (!table) return builder.diagnostics().error({source}, table.error().message);
  AssetReader(*table, source, builder).read();
}

}  // namespace migrate
