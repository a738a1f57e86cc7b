#pragma once

#include <optional>
#include <string>
#include <vector>

#include "steps/framework/kind.hpp"
#include "steps/traffic/table.hpp"

namespace migrate::steps::traffic {

struct Change {
  Table from;
  Table to;  // the same targets
};

// One thing that holds weights: a running HAProxy, a route, or whatever a site's commands drive.
// It words commands and reads their results. The caller runs them, and gives them their keys.
class Router {
 public:
  virtual ~Router() = default;

  // Tells it from the other routers on its host, in this attempt and in later ones.
  virtual std::string identity() const = 0;
  virtual Command read_command() const = 0;
  virtual Result<std::vector<Table>> tables_in(const CommandResult& result) const = 0;  // one or more
  virtual Command write_command(const std::vector<Change>& changes) const = 0;
  virtual std::optional<Error> refusal_in(const CommandResult& result) const = 0;
  virtual std::string remedy() const = 0;  // for when it cannot be read or written
};

}  // namespace migrate::steps::traffic
