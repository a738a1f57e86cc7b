#include "orchestrator/board/screens/markup.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "orchestrator/report/html.hpp"

namespace migrate::board {

using report::class_of;

Markup::Markup(const std::string& text) : html_(report::escaped(text)) {}

Markup::Markup(const char* text) : html_(report::escaped(text)) {}

Markup::Markup(const report::Cell& cell)
    : Markup(cell.style == report::Style::plain || cell.text.empty()
                 ? Markup(cell.text)
                 : element(fmt::format("span.{}", class_of(cell.style)), cell.text)) {}

Markup Markup::of(const report::Block& block) {
  Markup drawn;
  drawn.html_ = report::to_html(block);
  return drawn;
}

Markup& Markup::operator+=(const Markup& more) {
  html_ += more.html_;
  return *this;
}

Markup element(std::string_view tag, const Attributes& attributes, const Markup& content) {
  const std::string_view name = tag.substr(0, tag.find('.'));
  Markup made;
  std::string& html = made.html_;
  html.append("<").append(name);
  const auto add = [&](std::string_view attribute, std::string_view value) {
    html.append(" ").append(attribute).append("=\"").append(report::escaped(value)).append("\"");
  };
  if (name != tag) {
    std::string classes(tag.substr(name.size() + 1));
    std::ranges::replace(classes, '.', ' ');
    add("class", classes);
  }
  for (const auto& [attribute, value] : attributes) add(attribute, value);
  html.append(">");
  if (name != "input") html.append(content.html_).append("</").append(name).append(">");
  return made;
}

Markup element(std::string_view tag, const Markup& content) { return element(tag, {}, content); }

std::string address_of(std::string_view screen, const Fields& query) {
  const std::string text = query_text(query);
  return fmt::format("#{}{}{}", screen, text.empty() ? "" : "?", text);
}

Markup link_to(std::string_view screen, const Fields& query, const Markup& content) {
  return element("a", {{"href", address_of(screen, query)}}, content);
}

Markup gate_link(const std::string& phase) { return link_to("gate", {{"phase", phase}}, phase); }

Markup node_link(const std::string& host) { return link_to("node", {{"host", host}}, host); }

std::string shortened(std::string_view text, std::size_t most_bytes) {
  return excerpt_of(text, most_bytes) + (trim(text).size() > most_bytes ? "…" : "");
}

Markup joined(const report::Row& cells) {
  Markup all;
  for (const report::Cell& cell : cells) all += cell;
  return all;
}

Markup badge(const report::Cell& cell) {
  return element(fmt::format("span.badge.{}", class_of(cell.style)), cell.text);
}

Markup section(const std::string& heading, const Markup& content, const char* when_empty) {
  if (content.empty() && *when_empty == '\0') return {};
  return element("section", {{"data-key", heading}},
                 element("h2", heading) + (content.empty() ? element("p.faint", when_empty) : content));
}

Markup progress_bar(double done, double total, const std::string& label) {
  const double share = total > 0 ? std::clamp(done / total, 0.0, 1.0) : 0;
  return element("progress", {{"value", fmt::format("{:.3f}", share)}, {"aria-label", label}}, {});
}

Markup facts(const std::vector<std::pair<std::string, Markup>>& rows) {
  Markup list;
  for (const auto& [label, value] : rows) {
    if (!value.empty()) list += element("dt", label) + element("dd", value);
  }
  return list.empty() ? list : element("dl", list);
}

Markup table(const Names& header, const std::vector<MarkupRow>& rows) {
  if (rows.empty()) return {};
  Markup head;
  for (const std::string& name : header) head += element("th", {{"scope", "col"}}, name);
  Markup body;
  for (const MarkupRow& row : rows) {
    Markup cells;
    for (std::size_t column = 0; column < row.size(); ++column)
      cells +=
          element("td", {{"data-label", header.at(column)}}, row[column].empty() ? "" : element("div", row[column]));
    body += element("tr", cells);
  }
  return element("table.cards", element("thead", element("tr", head)) + element("tbody", body));
}

Markup table(const report::Table& plain) {
  std::vector<MarkupRow> rows;
  rows.reserve(plain.rows.size());
  for (const report::Row& row : plain.rows) rows.emplace_back(row.begin(), row.end());
  return table(plain.header, rows);
}

Markup block(const report::Block& figure) {
  const auto* plain = std::get_if<report::Table>(&figure);
  return plain == nullptr ? Markup::of(figure) : table(*plain);
}

Markup filters(std::string_view screen, const Fields& kept, const Markup& fields) {
  return element("form.filters", {{"data-address", address_of(screen, kept)}}, fields);
}

Markup choice(const char* label, const std::string& name, const Choices& choices, const Fields& query) {
  Markup options;
  for (const auto& [value, text] : choices) {
    Attributes attributes{{"value", value}};
    if (value == query[name]) attributes.emplace_back("selected", "");
    options += element("option", attributes, text);
  }
  return element("label", element("span", label) + element("select", {{"name", name}}, options));
}

Markup text_field(const char* label, const std::string& name, const Fields& query) {
  const Attributes attributes{{"name", name}, {"value", query[name]}, {"type", "search"}, {"autocapitalize", "off"}};
  return element("label", element("span", label) + element("input", attributes, {}));
}

}  // namespace migrate::board
