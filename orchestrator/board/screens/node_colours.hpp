#pragma once

#include "orchestrator/board/screens/markup.hpp"
#include "orchestrator/board/view.hpp"

namespace migrate::board {

// How one node is drawn. The sign says without colour what the class says with it.
struct NodeColour {
  std::string css_class;
  std::string sign;
  std::string words;
  bool needs_attention = false;
};

struct NodeColours {
  std::vector<NodeColour> by_host;                         // in the order in which they were asked for
  std::vector<std::pair<NodeColour, std::size_t>> legend;  // with how many nodes have each
};

// By the step that each is worst off in, among the phases that have begun, or in `only` unless that is null.
NodeColours colours_by_state(const View& view, const Names& hosts, const engine::PhasePlan* only);

// Numbers in five equal bands, and texts by how common they are. Of several values on a node, the worst counts.
NodeColours colours_by_metric(const View& view, const Names& hosts, const MetricName& metric);

}  // namespace migrate::board
