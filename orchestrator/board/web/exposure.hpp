#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>

#include "base/result.hpp"

// Where the board listens, under which name browsers reach it, and what keeps the way between them private.
namespace migrate::board {

// As they were typed. Each may be empty.
struct ExposureOptions {
  std::string listen;
  std::string url;
  std::string certificate;
  std::string private_key;
  std::string proxy;
};

inline constexpr const char* kDefaultListen = "127.0.0.1:8640";

struct Origin {
  bool is_https = false;
  std::string host;  // in lower case, and an IPv6 address in brackets
  std::uint16_t port = 0;

  // Both leave out the scheme's own port, as browsers do.
  std::string authority() const;
  std::string text() const;
};

struct OnlyLoopback {};
struct OwnTls {
  std::string certificate;
  std::string private_key;
};
struct BehindProxy {
  std::string address;
};

struct Exposure {
  std::string address;
  std::uint16_t port = 0;  // 0 for any that is free
  std::variant<OnlyLoopback, OwnTls, BehindProxy> privacy;
  std::optional<Origin> url;

  Origin origin(std::uint16_t bound_port) const;
};

Result<Exposure> plan_exposure(const ExposureOptions& options);

}  // namespace migrate::board
