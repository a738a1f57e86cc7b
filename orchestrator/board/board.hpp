#pragma once

#include <map>
#include <string>
#include <variant>

#include "orchestrator/board/live_migration.hpp"
#include "orchestrator/board/web/admission.hpp"
#include "orchestrator/board/web/server.hpp"

namespace migrate::board {

// Everything that answers under the link.
class Board {
 public:
  Board(app::MigrationFolder folder, Admission admission, const app::Workspace::Warn& warn);

  std::variant<Response, Route> route(const Request& request);

 private:
  // A screen as all who ask for it get it, until the view is renewed.
  struct Drawn {
    std::string html;
    std::string deflated;
    std::string tag;
  };

  std::optional<Route> route_reading(const Resource& resource);
  std::optional<Route> route_posting(const Resource& resource);
  Response screen(const std::string& name, const Fields& query, const Request& request);

  const app::MigrationFolder folder_;
  const Admission admission_;
  // These two belong to Worker::screens.
  LiveMigration live_;
  std::map<std::string, Drawn> drawn_;
};

}  // namespace migrate::board
