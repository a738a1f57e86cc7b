#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/lists.hpp"
#include "orchestrator/board/web/message.hpp"
#include "orchestrator/report/document.hpp"

namespace migrate::board {

using Attributes = std::vector<std::pair<std::string_view, std::string>>;

// HTML. Text becomes it only by being escaped, so nothing that a host or a person wrote can act on a page.
class Markup {
 public:
  Markup() = default;
  Markup(const std::string& text);
  Markup(const char* text);
  Markup(const report::Cell& cell);
  static Markup of(const report::Block& block);  // as the report draws it

  // `tag` may name classes, as in "p.faint.small".
  friend Markup element(std::string_view tag, const Attributes& attributes, const Markup& content);

  Markup& operator+=(const Markup& more);
  friend Markup operator+(Markup first, const Markup& second) { return std::move(first += second); }

  bool empty() const { return html_.empty(); }
  const std::string& html() const { return html_; }

 private:
  std::string html_;
};

using MarkupRow = std::vector<Markup>;

Markup element(std::string_view tag, const Attributes& attributes, const Markup& content);
Markup element(std::string_view tag, const Markup& content);

std::string address_of(std::string_view screen, const Fields& query = {});
Markup link_to(std::string_view screen, const Fields& query, const Markup& content);
Markup gate_link(const std::string& phase);
Markup node_link(const std::string& host);

std::string shortened(std::string_view text, std::size_t most_bytes);  // with an ellipsis where it was cut

Markup joined(const report::Row& cells);
Markup badge(const report::Cell& cell);
Markup section(const std::string& heading, const Markup& content, const char* when_empty = "");  // nothing if both are
Markup progress_bar(double done, double total, const std::string& label);
Markup facts(const std::vector<std::pair<std::string, Markup>>& rows);

// On a narrow screen each row becomes a card. Nothing when there are no rows.
Markup table(const Names& header, const std::vector<MarkupRow>& rows);
Markup table(const report::Table& plain);
Markup block(const report::Block& figure);  // a table as above, and all else as the report draws it

// A form whose fields become the screen's query. `kept` are those that it does not show.
Markup filters(std::string_view screen, const Fields& kept, const Markup& fields);
using Choices = std::vector<std::pair<std::string, std::string>>;  // value and label
Markup choice(const char* label, const std::string& name, const Choices& choices, const Fields& query);
Markup text_field(const char* label, const std::string& name, const Fields& query);

}  // namespace migrate::board
