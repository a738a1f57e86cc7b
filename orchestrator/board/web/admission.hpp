#pragma once

#include <optional>
#include <string>
#include <variant>

#include "orchestrator/board/web/exposure.hpp"
#include "orchestrator/board/web/message.hpp"

namespace migrate::board {

// What a request asks for, below the link.
struct Resource {
  std::string path;  // "" is the page
  Fields query;
};

// Who may ask anything at all. The secret is the link's path and not a cookie, which every port of localhost would get.
struct Admission {
  Origin origin;
  std::string secret;
  std::optional<std::string> proxy;

  std::string link() const { return origin.text() + "/" + secret + "/"; }
  std::variant<Resource, Response> admit(const Request& request) const;
};

// Those of every response.
const Fields& protective_headers();

}  // namespace migrate::board
