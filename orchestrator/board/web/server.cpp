#include "orchestrator/board/web/server.hpp"

#include "orchestrator/remote/asio_config.hpp"
// Boost is included only after that.

#include <fmt/core.h>

#include <array>
#include <boost/asio/basic_signal_set.hpp>
#include <boost/asio/basic_waitable_timer.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <csignal>
#include <list>
#include <mutex>
#include <shared_mutex>

#include "base/text.hpp"
#include "orchestrator/board/web/admission.hpp"
#include "orchestrator/engine/log/obstacles.hpp"

namespace migrate::board {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using boost::system::error_code;
using std::chrono::seconds;

using Executor = asio::io_context::executor_type;
using Socket = asio::basic_stream_socket<tcp, Executor>;
using Acceptor = asio::basic_socket_acceptor<tcp, Executor>;
using Clock = std::chrono::steady_clock;
using Timer = asio::basic_waitable_timer<Clock, asio::wait_traits<Clock>, Executor>;

// Half of the usual limit on open files.
constexpr std::size_t kMostConnections = 512;
constexpr std::size_t kMostUploads = 4;
// Other programs on localhost leave cookies, which browsers send to every port.
constexpr std::uint32_t kMostHeaderBytes = 16 << 10;
constexpr seconds kPatience(10);
constexpr std::size_t kSlowestBytesPerSecond = 32 << 10;

Clock::duration time_for(std::size_t bytes) { return kPatience + seconds(bytes / kSlowestBytesPerSecond); }

class Connection;

// What all connections share. Only `at_work` is touched by other threads.
struct Shared {
  asio::thread_pool& thread_of(Worker worker) { return workers.at(static_cast<std::size_t>(worker)); }

  std::list<Connection*> connections;  // the one that has been quiet longest comes first
  std::size_t uploads = 0;
  std::optional<asio::ssl::context> tls;
  asio::io_context context{1};
  Router router;
  std::shared_mutex at_work;
  std::array<asio::thread_pool, 3> workers{asio::thread_pool(1), asio::thread_pool(1), asio::thread_pool(1)};
};

class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(Shared& shared, Socket socket, const asio::ip::address& peer)
      : shared_(shared),
        socket_(std::move(socket)),
        deadline_(shared.context),
        peer_(peer.to_string()),
        place_(shared.connections.insert(shared.connections.end(), this)) {}
  ~Connection() { close(); }
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  void start() {
    if (!shared_.tls) return read_header();
    allow(kPatience);
    tls_.emplace(socket_, *shared_.tls);
    tls_->async_handshake(asio::ssl::stream_base::server, [self = shared_from_this()](const error_code& error) {
      if (!error) self->read_header();
    });
  }

  bool has_link() const { return has_link_; }
  bool is_being_answered() const { return is_being_answered_; }

  void close() {
    if (place_) shared_.connections.erase(*std::exchange(place_, std::nullopt));
    end_upload();
    error_code ignored;
    socket_.close(ignored);
  }

 private:
  // One type for every completion, so that Beast's operations are compiled once for each kind of stream.
  struct Then {
    std::shared_ptr<Connection> self;
    void (Connection::*next)(const error_code&);
    void operator()(const error_code& error, std::size_t /*bytes*/) const { ((*self).*next)(error); }
  };

  Then then(void (Connection::*next)(const error_code&)) { return {shared_from_this(), next}; }

  void on_stream(const auto& operation) { tls_ ? operation(*tls_) : operation(socket_); }

  void allow(Clock::duration time) {
    deadline_.expires_after(time);
    deadline_.async_wait([weak = weak_from_this()](const error_code& error) {
      const auto self = weak.lock();
      if (!error && self && self->deadline_.expiry() <= Clock::now()) self->close();
    });
  }

  void end_upload() { shared_.uploads -= std::exchange(is_uploading_, false) ? 1 : 0; }

  void read_some(void (Connection::*next)(const error_code&)) {
    on_stream([&](auto& stream) { http::async_read_some(stream, buffer_, *parser_, then(next)); });
  }

  void read_header() {
    parser_.emplace();
    parser_->header_limit(kMostHeaderBytes);
    parser_->body_limit(UINT64_MAX);  // until the route is known
    allow(kPatience);
    read_some(&Connection::on_header);
  }

  void on_header(const error_code& error) {
    if (error == http::error::header_limit || error == http::error::buffer_overflow)
      return send({Status::header_too_large, "The request's header is too large.\n"});
    if (error == http::error::end_of_stream || !place_) return;
    if (error) return send({Status::bad_request, "That is not an HTTP request.\n"});
    if (!parser_->is_header_done()) return read_some(&Connection::on_header);
    shared_.connections.splice(shared_.connections.end(), shared_.connections, *place_);
    request_ = request_in_parser();
    auto routed = shared_.router(request_);
    if (auto* response = std::get_if<Response>(&routed)) {
      has_link_ = response->status == Status::ok;
      return send(std::move(*response));
    }
    has_link_ = true;
    route_ = std::get<Route>(std::move(routed));
    begin_body();
  }

  Request request_in_parser() const {
    const auto& header = parser_->get();
    Request request{std::string(header.method_string()), std::string(header.target()), {}, peer_};
    for (const auto& field : header) {
      const std::string name = to_lower(std::string(field.name_string()));
      const std::string earlier = request.headers.has(name) ? request.headers[name] + "," : "";
      request.headers.set(name, earlier + std::string(field.value()));
    }
    return request;
  }

  Response too_large() const {
    return {Status::body_too_large, fmt::format("This request takes at most {} bytes.\n", route_.most_body_bytes)};
  }

  void begin_body() {
    if (parser_->is_done()) return answer();
    const std::uint64_t size = parser_->content_length().value_or(route_.most_body_bytes);
    if (size > route_.most_body_bytes) return send(too_large());
    if (size > kSmallBody) {
      if (shared_.uploads == kMostUploads) return send({Status::busy, "Others are sending files; try again.\n"});
      ++shared_.uploads;
      is_uploading_ = true;
    }
    parser_->body_limit(route_.most_body_bytes);
    body_began_ = Clock::now();
    read_body({});
  }

  void read_body(const error_code& error) {
    if (error == http::error::body_limit) return send(too_large());
    if (error) return;
    if (parser_->is_done()) return answer();
    // Bytes earn time, but no silence is longer than the patience.
    const Clock::duration earned = body_began_ + time_for(parser_->get().body().size()) - Clock::now();
    allow(std::min<Clock::duration>(earned, kPatience));
    buffer_.reserve(buffer_.max_size());
    read_some(&Connection::read_body);
  }

  void answer() {
    deadline_.expires_at(Clock::time_point::max());
    is_being_answered_ = true;
    request_.body = std::move(parser_->get().body());
    // The connection is handed back whole, so that it never ends on a worker's thread.
    asio::post(shared_.thread_of(route_.worker), [&shared = shared_, self = shared_from_this()]() mutable {
      const std::shared_lock at_work(shared.at_work);
      Response response = self->route_.answer(self->request_);
      asio::post(shared.context, [self = std::move(self), response = std::move(response)]() mutable {
        self->send(std::move(response));
      });
    });
  }

  void send(Response response) {
    is_being_answered_ = false;
    end_upload();
    response_ = {};
    response_.result(static_cast<unsigned>(response.status));
    for (const Fields* fields : {&protective_headers(), &std::as_const(response.headers)}) {
      for (const auto& [name, value] : fields->all()) response_.set(name, value);
    }
    response_.set(http::field::content_type, response.type);
    // After a body that was not read, or an answer to HEAD, the two sides would be out of step.
    response_.keep_alive(has_link_ && parser_->is_done() && parser_->keep_alive() && request_.method != "HEAD");
    request_ = {};
    response_.body() = std::move(response.body);
    if (response.status != Status::not_modified) response_.prepare_payload();
    allow(time_for(response_.body().size()));
    on_stream([&](auto& stream) { http::async_write(stream, response_, then(&Connection::on_sent)); });
  }

  void on_sent(const error_code& error) {
    if (error) return;
    if (std::exchange(response_, {}).keep_alive()) return read_header();
    error_code ignored;
    socket_.shutdown(tcp::socket::shutdown_send, ignored);
    allow(seconds(2));
    discard_rest({});
  }

  // Closing with bytes unread would reset the connection, and the client might never see why it was refused.
  void discard_rest(const error_code& error) {
    buffer_.clear();
    if (!error) socket_.async_read_some(buffer_.prepare(buffer_.max_size()), then(&Connection::discard_rest));
  }

  Shared& shared_;
  Socket socket_;
  std::optional<asio::ssl::stream<Socket&>> tls_;
  Timer deadline_;
  std::string peer_;
  std::optional<std::list<Connection*>::iterator> place_;  // until it is closed
  boost::beast::flat_buffer buffer_{std::size_t{4} * kMostHeaderBytes};
  std::optional<http::request_parser<http::string_body>> parser_;
  Clock::time_point body_began_;
  Request request_;
  Route route_;
  http::response<http::string_body> response_;
  bool has_link_ = false;
  bool is_being_answered_ = false;
  bool is_uploading_ = false;
};

// A newcomer takes the place of the quietest stranger, else of the quietest page, which connects again by itself. So
// holding connections open keeps nobody out.
bool make_room(Shared& shared) {
  std::list<Connection*>& all = shared.connections;
  if (all.size() < kMostConnections) return true;
  auto quietest = std::ranges::find_if_not(all, &Connection::has_link);
  if (quietest == all.end()) quietest = std::ranges::find_if_not(all, &Connection::is_being_answered);
  if (quietest == all.end()) return false;
  (*quietest)->close();
  return true;
}

asio::ip::address without_mapping(const asio::ip::address& address) {
  if (!address.is_v6() || !address.to_v6().is_v4_mapped()) return address;
  return asio::ip::make_address_v4(asio::ip::v4_mapped, address.to_v6());
}

asio::ssl::context tls_context(const OwnTls& files) {
  asio::ssl::context context(asio::ssl::context::tls_server);
  SSL_CTX_set_min_proto_version(context.native_handle(), TLS1_2_VERSION);
  const auto require = [](const error_code& error, const char* what, const std::string& path) {
    if (!error) return;
    throw Failure(Exit::usage, fmt::format("{} cannot be used as {}: {}", path, what, error.message()),
                  advice::command("ls -l " + shell_quote(path)));
  };
  error_code error;
  context.use_certificate_chain_file(files.certificate, error);
  require(error, "the certificate, in PEM", files.certificate);
  context.use_private_key_file(files.private_key, asio::ssl::context::pem, error);
  require(error, "the certificate's key, in PEM", files.private_key);
  if (SSL_CTX_check_private_key(context.native_handle()) != 1)
    require(asio::error::invalid_argument, "the key of that certificate", files.private_key);
  return context;
}

}  // namespace

struct Server::Impl {
  error_code listen_on(const std::string& address, std::uint16_t port) {
    try {
      acceptors.emplace_back(shared.context, tcp::endpoint(asio::ip::make_address(address), port));
      return {};
    } catch (const boost::system::system_error& failure) {
      return failure.code();
    }
  }

  void accept_on(Acceptor& acceptor) {
    acceptor.async_accept([this, &acceptor](const error_code& error, Socket socket) {
      if (error) return accept_later(acceptor);
      error_code gone;
      const tcp::endpoint peer = socket.remote_endpoint(gone);
      if (!gone && make_room(shared)) {
        socket.set_option(tcp::no_delay(true), gone);
        std::make_shared<Connection>(shared, std::move(socket), without_mapping(peer.address()))->start();
      }
      accept_on(acceptor);
    });
  }

  // As when there are no descriptors left.
  void accept_later(Acceptor& acceptor) {
    auto pause = std::make_shared<Timer>(shared.context, std::chrono::milliseconds(100));
    pause->async_wait([this, &acceptor, pause](const error_code& /*error*/) { accept_on(acceptor); });
  }

  void await_signal() {
    signals.async_wait([this](const error_code& error, int number) {
      if (error || number != SIGTSTP) return shared.context.stop();
      // Ctrl-Z waits for the workers: stopped in the middle of a read, they would keep a run from writing to the log.
      const std::unique_lock none_at_work(shared.at_work);
      std::raise(SIGSTOP);
      await_signal();
    });
  }

  Shared shared;
  std::list<Acceptor> acceptors;
  asio::basic_signal_set<Executor> signals{shared.context, SIGINT, SIGTERM, SIGTSTP};
};

Server::Server(const Exposure& exposure) : impl_(std::make_unique<Impl>()) {
  if (const auto* files = std::get_if<OwnTls>(&exposure.privacy)) impl_->shared.tls = tls_context(*files);
  std::string address = exposure.address;
  error_code error = impl_->listen_on(address, exposure.port);
  // A browser may take `localhost` for either address, and whoever listened on the other would be sent the secret.
  if (!error && (address == "127.0.0.1" || address == "::1")) {
    address = address == "::1" ? "127.0.0.1" : "::1";
    if (const error_code other = impl_->listen_on(address, port()); other == asio::error::address_in_use) error = other;
  }
  if (!error) return;
  throw Failure(Exit::usage, fmt::format("cannot listen on {} port {}: {}", address, exposure.port, error.message()),
                advice::command("migrate serve --listen 127.0.0.1:0"));
}

Server::~Server() = default;

std::uint16_t Server::port() const { return impl_->acceptors.front().local_endpoint().port(); }

void Server::serve(Router router) {
  Shared& shared = impl_->shared;
  shared.router = std::move(router);
  for (Acceptor& acceptor : impl_->acceptors) impl_->accept_on(acceptor);
  impl_->await_signal();
  shared.context.run();
  for (asio::thread_pool& worker : shared.workers) worker.stop();
  for (asio::thread_pool& worker : shared.workers) worker.join();
}

}  // namespace migrate::board
