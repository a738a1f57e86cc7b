#include "orchestrator/board/web/admission.hpp"

#include "base/sha256.hpp"
#include "base/text.hpp"

namespace migrate::board {
namespace {

Response forbidden(const std::string& why) { return {Status::forbidden, why + "\n"}; }

// How long two hashes take to compare tells nothing of the secret.
bool is_same_secret(std::string_view given, std::string_view secret) { return sha256(given) == sha256(secret); }

}  // namespace

std::variant<Resource, Response> Admission::admit(const Request& request) const {
  if (proxy && request.peer != *proxy) return forbidden("This board answers only through its proxy.");
  if (proxy && to_lower(request.headers["x-forwarded-proto"]) != "https")
    return forbidden("This board answers only over HTTPS. Its proxy must send X-Forwarded-Proto: https.");
  if (to_lower(request.headers["host"]) != origin.authority())
    return forbidden("This board answers only as " + origin.text() + ".");
  const bool only_reads = request.method == "GET";
  if ((!only_reads || request.headers.has("origin")) && request.headers["origin"] != origin.text())
    return forbidden("This board answers only its own pages.");

  const std::string_view target = request.target;
  const std::string_view path = target.substr(0, target.find('?'));
  const std::size_t slash = path.find('/', 1);
  if (!is_same_secret(path.substr(0, slash), "/" + secret)) {
    return forbidden("This board opens only by its whole link. Ask whoever runs `migrate serve` for the present one.");
  }
  if (slash == std::string_view::npos) return Response{.status = Status::moved, .headers = {{"Location", link()}}};
  return Resource{std::string(path.substr(slash + 1)),
                  path.size() == target.size() ? Fields{} : parse_query(target.substr(path.size() + 1))};
}

const Fields& protective_headers() {
  static const Fields headers{
      {"Content-Security-Policy",
       "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; "
       "form-action 'none'; frame-ancestors 'none'"},
      {"Cache-Control", "no-store"},
      {"Cross-Origin-Opener-Policy", "same-origin"},
      {"Cross-Origin-Resource-Policy", "same-origin"},
      // Under no-referrer, some browsers send a null Origin.
      {"Referrer-Policy", "same-origin"},
      {"X-Content-Type-Options", "nosniff"}};
  return headers;
}

}  // namespace migrate::board
