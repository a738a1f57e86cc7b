#pragma once

#include <functional>
#include <string>
#include <vector>

#include "steps/common/procedure.hpp"
#include "steps/traffic/router_choice.hpp"

namespace migrate::steps::traffic {

// What all the routers said at one time. One that could not be read has a trouble, and no tables.
struct Survey {
  std::vector<std::vector<Table>> by_router;
  Words troubles;

  std::vector<Table> tables() const;
  const Table* find(const std::string& place) const;
};

// Reads and sets the weights of all the step's routers, side by side.
class Switchboard {
 public:
  using Plan = std::function<Result<Table>(const Table&)>;

  explicit Switchboard(Procedure& procedure);

  Survey read(const std::string& key);
  // What the first read() under `key` gave in an earlier attempt.
  Survey recall(const Results& attempt, const std::string& key) const;
  bool has_asked(const Results& attempt, const std::string& key) const;  // any of today's routers
  // Whether an earlier attempt may have changed a weight under `key`.
  bool has_written(const Results& attempt, const std::string& key) const;

  // Changes all the tables by `plan`, or none if that fails for one, and reads them back. Any trouble fails the step.
  Survey advance(const Survey& now, const std::string& key, const Plan& plan);
  // Changes every table that it can, whatever becomes of the others, and tries again. Gives the weights that it
  // meant to set, with what is still wrong as their troubles.
  Survey retreat(const std::string& key, const Plan& plan);

  std::string remedy() const { return routers_.front()->remedy(); }

 private:
  Survey survey_of(const std::vector<const CommandResult*>& results) const;
  Words write(const Survey& now, const Survey& wanted, const std::string& key);
  Survey read_back(const Survey& wanted);

  Procedure& procedure_;
  Routers routers_;
};

// How `now` departs from `wanted`, table by table.
Words differences(const Survey& now, const Survey& wanted);

}  // namespace migrate::steps::traffic
