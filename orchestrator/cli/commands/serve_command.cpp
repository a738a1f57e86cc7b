#include <fmt/core.h>

#include "orchestrator/board/board.hpp"
#include "orchestrator/board/link_secret.hpp"
#include "orchestrator/cli/requests.hpp"
#include "orchestrator/cli/terminal/console.hpp"

namespace migrate::cli {
namespace {

using namespace board;

Exposure exposure_of(const Invocation& invocation) {
  auto exposure = plan_exposure({invocation.text("--listen"), invocation.text("--url"), invocation.text("--tls-cert"),
                                 invocation.text("--tls-key"), invocation.text("--proxy")});
  if (!exposure) throw Failure(Exit::usage, exposure.error().message, advice::command("migrate serve --help"));
  return std::move(*exposure);
}

void announce(const Exposure& exposure, const Admission& admission, std::uint16_t port) {
  print_line(admission.link(), Style::strong);
  print_wrapped("Whoever has this link can read the migration. Deciding takes a passkey on record. Ctrl-C stops it.",
                0);
  if (std::holds_alternative<OnlyLoopback>(exposure.privacy) && admission.origin.host == "localhost") {
    print_line(fmt::format("From another machine: ssh -N -L {}:localhost:{} THIS_HOST", admission.origin.port, port),
               Style::faint);
  }
}

Exit serve(const Invocation& invocation) {
  const Exposure exposure = exposure_of(invocation);
  Server server(exposure);
  Admission admission{exposure.origin(server.port()), link_secret(invocation.text("--secret-file"))};
  if (const auto* proxy = std::get_if<BehindProxy>(&exposure.privacy)) admission.proxy = proxy->address;
  Board board(migration_folder(invocation), admission, print_warning);
  if (invocation.json) {
    print_json(Value::Map{{"url", admission.link()}, {"address", exposure.address}, {"port", server.port()}});
  } else {
    announce(exposure, admission, server.port());
  }
  // Nobody could open a board whose link was lost.
  if (output_error()) return Exit::usage;
  server.serve([&](const Request& request) { return board.route(request); });
  return Exit::ok;
}

}  // namespace

Command serve_command() {
  return {"serve",
          "Serve the board: a live page for the cutover night, where owners sign with a passkey",
          {{"--listen", "ADDRESS:PORT", fmt::format("Where to listen; port 0 picks one (default: {})", kDefaultListen)},
           {"--url", "URL", "How browsers reach it, such as https://board.example.com"},
           {"--tls-cert", "FILE", "Its certificate and chain, in PEM"},
           {"--tls-key", "FILE", "That certificate's key"},
           {"--proxy", "ADDRESS", "In place of a certificate: the IP address of the proxy that ends TLS"},
           {"--secret-file", "FILE", "Keep the link's secret here, so that the link outlives a restart"}},
          {"migrate serve",
           "migrate serve --listen 0.0.0.0:8443 --url https://board.example.com:8443 --tls-cert board.pem "
           "--tls-key board.key"},
          serve};
}

}  // namespace migrate::cli
