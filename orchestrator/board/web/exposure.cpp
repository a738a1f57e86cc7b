#include "orchestrator/board/web/exposure.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <array>

#include "base/pattern.hpp"
#include "base/text.hpp"

namespace migrate::board {
namespace {

std::uint16_t usual_port(bool is_https) { return is_https ? 443 : 80; }

std::optional<std::uint16_t> parse_port(std::string_view digits) {
  const auto number = parse_number(digits);
  return number && *number <= UINT16_MAX ? std::optional(static_cast<std::uint16_t>(*number)) : std::nullopt;
}

// In the one spelling that peers' addresses have too.
std::optional<std::string> parse_address(std::string_view text) {
  if (text == "localhost") return "127.0.0.1";
  if (text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
  for (const int family : {AF_INET, AF_INET6}) {
    in6_addr bytes{};
    std::array<char, INET6_ADDRSTRLEN> spelled{};
    if (inet_pton(family, std::string(text).c_str(), &bytes) == 1)
      return inet_ntop(family, &bytes, spelled.data(), spelled.size());
  }
  return std::nullopt;
}

bool is_loopback(const std::string& address) { return address.starts_with("127.") || address == "::1"; }

Result<Exposure> parse_listen(std::string_view text) {
  static const Pattern form(R"(\A(\[[^\]]*\]|[^:]+):(\d{1,5})\z)");
  const auto parts = form.search(text);
  const auto address = parts ? parse_address((*parts)[1]) : std::nullopt;
  const auto port = parts ? parse_port((*parts)[2]) : std::nullopt;
  if (address && port) return Exposure{*address, *port};
  return Error{fmt::format("--listen takes an IP address and a port, such as {} or [::1]:0, not '{}'", kDefaultListen,
                           excerpt_of(text))};
}

Result<Origin> parse_origin(std::string_view text) {
  static const Pattern form(R"(\A(https?)://(\[[0-9a-f:]+\]|[a-z0-9.-]+)(?::(\d{1,5}))?/?\z)");
  const std::string lower = to_lower(text);
  if (const auto parts = form.search(lower)) {
    const bool is_https = (*parts)[1] == "https";
    const auto port = (*parts)[3].empty() ? usual_port(is_https) : parse_port((*parts)[3]);
    if (port.value_or(0) != 0) return Origin{is_https, std::string((*parts)[2]), *port};
  }
  return Error{
      fmt::format("--url takes a scheme and a host, with a port if need be and no path, such as "
                  "https://board.example.com:8443, not '{}'",
                  excerpt_of(text))};
}

std::optional<Error> choose_privacy(const ExposureOptions& options, Exposure& exposure) {
  if (options.certificate.empty() != options.private_key.empty())
    return Error{"give --tls-cert and --tls-key together"};
  if (!options.certificate.empty() && !options.proxy.empty())
    return Error{"give --tls-cert for TLS of the board's own, or --proxy for a proxy's, not both"};
  if (!options.certificate.empty()) exposure.privacy = OwnTls{options.certificate, options.private_key};
  if (options.proxy.empty()) return std::nullopt;
  const auto proxy = parse_address(options.proxy);
  if (!proxy)
    return Error{fmt::format("--proxy takes the IP address that the proxy connects from, not '{}'", options.proxy)};
  exposure.privacy = BehindProxy{*proxy};
  return std::nullopt;
}

std::optional<Error> fault_in(const Exposure& exposure) {
  const bool is_plain = std::holds_alternative<OnlyLoopback>(exposure.privacy);
  if (is_plain && !is_loopback(exposure.address)) {
    return Error{
        fmt::format("{} is beyond loopback, where the link's secret would travel in the clear. Add --url "
                    "https://NAME, with --tls-cert and --tls-key, or with --proxy ADDRESS",
                    exposure.address)};
  }
  if (!exposure.url) {
    if (is_loopback(exposure.address) && !std::holds_alternative<BehindProxy>(exposure.privacy)) return std::nullopt;
    return Error{"add --url https://NAME, the name by which browsers reach the board; passkeys are bound to it"};
  }
  if (!is_plain && !exposure.url->is_https) return Error{"with TLS, --url starts with https://"};
  if (is_plain && exposure.url->is_https)
    return Error{
        "an https --url needs --tls-cert and --tls-key, or --proxy with the address of the proxy that has them"};
  if (is_plain && exposure.url->host != "localhost")
    return Error{"without TLS, --url can only be http://localhost:PORT, as at the far end of an SSH tunnel"};
  return std::nullopt;
}

}  // namespace

std::string Origin::authority() const { return port == usual_port(is_https) ? host : fmt::format("{}:{}", host, port); }

std::string Origin::text() const { return (is_https ? "https://" : "http://") + authority(); }

// Browsers take `localhost` as a passkey's relying party, and no IP address.
Origin Exposure::origin(std::uint16_t bound_port) const {
  const bool is_localhost = address == "127.0.0.1" || address == "::1";
  return url.value_or(
      Origin{std::holds_alternative<OwnTls>(privacy), is_localhost ? "localhost" : address, bound_port});
}

Result<Exposure> plan_exposure(const ExposureOptions& options) {
  auto exposure = parse_listen(options.listen.empty() ? kDefaultListen : options.listen);
  if (!exposure) return exposure;
  if (!options.url.empty()) {
    const auto url = parse_origin(options.url);
    if (!url) return url.error();
    exposure->url = *url;
  }
  if (auto fault = choose_privacy(options, *exposure)) return *fault;
  if (auto fault = fault_in(*exposure)) return *fault;
  return exposure;
}

}  // namespace migrate::board
