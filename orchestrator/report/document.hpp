#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/units.hpp"
#include "orchestrator/report/table.hpp"
#include "steps/burn_in/trace.hpp"

// A document in plain text, for any medium. Only html.cpp and markdown.cpp know of markup, and they escape all they
// get.
namespace migrate::report {

struct Heading {
  std::string text;
  int level = 2;
  Cell badge{""};
};

struct Paragraph {
  Cell words;
};

// The one thing to read when there is no time for the rest.
struct Banner {
  Cell verdict;
  std::string summary;
  std::vector<std::string> points;
};

// Labels in the first column, and no header.
struct Facts {
  std::vector<Row> rows;
};

// Node sets down, steps across. After a node set and its size, each cell is a host state's word, or empty.
struct Grid {
  Table table;
};

struct Span {
  Time start;
  Time end;
};

// A table, and for each of its rows the two spans to draw beside it.
struct Timeline {
  struct Bars {
    std::optional<Span> planned;
    std::optional<Span> actual;
    Style style = Style::plain;
  };
  Table table;
  std::vector<Bars> bars;
};

struct Plot {
  struct Series {
    std::string name;
    bool baseline = false;
    std::vector<std::pair<std::uint64_t, double>> points;  // bytes and GB/s, by size; never empty
  };
  std::vector<Series> series;  // never empty
};

struct BurnInPlot {
  std::vector<steps::burn_in::Trace> traces;  // never empty
};

using Block = std::variant<Heading, Paragraph, Banner, Facts, Table, Grid, Timeline, Plot, BurnInPlot>;

struct Document {
  std::string title;
  std::vector<Block> blocks;
};

}  // namespace migrate::report
