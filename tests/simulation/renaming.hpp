#pragma once

#include <optional>

#include "tests/simulation/history.hpp"

namespace migrate::simulation {

// An edit that gives names, addresses or ownership to others, and leaves what things do as it was.
struct Renaming {
  std::string what;  // as the tally counts it
  Book book;
  Command amend{.verb = "amend"};  // with what only a person can tell
};

// Nothing when the book offers no place for the kind that the dice chose.
std::optional<Renaming> draw_renaming(const Book& book, const History& history, Dice& dice);

}  // namespace migrate::simulation
