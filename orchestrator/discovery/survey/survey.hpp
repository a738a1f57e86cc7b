#pragma once

#include <functional>
#include <string>
#include <vector>

#include "orchestrator/discovery/survey/questions.hpp"

// Decides whom to ask what, and in which order. The caller does the asking.
namespace migrate::discovery {

// What a person has said of one cluster.
struct Lead {
  std::string login;
  std::string user;  // empty for the SSH configuration's
  Names nodes;       // empty to have them found
};

// Gives an answer to each question, in their order.
using Ask = std::function<std::vector<Answer>(const std::vector<Question>& questions)>;

// Goes no further than the login hosts unless both answer.
Facts survey_site(const Lead& cloud, const Lead& colo, const Ask& ask);

}  // namespace migrate::discovery
