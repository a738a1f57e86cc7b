#include "orchestrator/remote/loop.hpp"

#include "orchestrator/remote/asio_config.hpp"
// Boost is included only after that.

#include <algorithm>
#include <boost/asio/basic_signal_set.hpp>
#include <boost/asio/basic_waitable_timer.hpp>
#include <boost/asio/connect.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/posix/basic_stream_descriptor.hpp>
#include <csignal>

#include "base/assert.hpp"

namespace migrate::remote {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;

namespace {

// Asio's default executor is type-erased, and takes far longer to compile.
using Executor = asio::io_context::executor_type;
using SteadyClock = std::chrono::steady_clock;

// Writing to a pipe that nobody reads raises SIGPIPE. While this object lives that only makes the write fail.
class SigpipeGuard {
 public:
  SigpipeGuard() {
    sigemptyset(&sigpipe_);
    sigaddset(&sigpipe_, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &sigpipe_, &old_mask_);
  }
  ~SigpipeGuard() {
    const timespec no_wait{};
    sigtimedwait(&sigpipe_, nullptr, &no_wait);
    pthread_sigmask(SIG_SETMASK, &old_mask_, nullptr);
  }

 private:
  sigset_t sigpipe_{};
  sigset_t old_mask_{};
};

std::optional<std::size_t> unless_closed(std::size_t count, const error_code& error) {
  if (error && error != asio::error::would_block) return std::nullopt;
  return count;
}

}  // namespace

struct Loop::Impl {
  asio::io_context context{1};
  asio::executor_work_guard<Executor> work{context.get_executor()};
  std::optional<asio::basic_signal_set<Executor>> signals;
  bool interrupted = false;
};

Loop::Loop() : impl_(std::make_unique<Impl>()) {}

void Loop::catch_interruptions() {
  MIGRATE_ASSERT(!impl_->signals);
  impl_->signals.emplace(impl_->context, SIGINT, SIGTERM);
  struct sigaction hangup{};
  sigaction(SIGHUP, nullptr, &hangup);
  if (hangup.sa_handler != SIG_IGN) impl_->signals->add(SIGHUP);  // nohup keeps its meaning
  impl_->signals->async_wait([this](const error_code& error, int) { impl_->interrupted = !error; });
}

Loop::~Loop() = default;

void Loop::run_one(Duration time_limit) { impl_->context.run_one_for(time_limit); }

void Loop::run_ready() {
  // Bounded, so that a host that never stops talking cannot keep the caller here.
  for (int turn = 0; turn < 4096 && impl_->context.poll_one() > 0;) ++turn;
}

bool Loop::interrupted() const { return impl_->interrupted; }

struct Timer::Impl {
  explicit Impl(asio::io_context& context) : timer(context) {}
  asio::basic_waitable_timer<SteadyClock, asio::wait_traits<SteadyClock>, Executor> timer;
  unsigned generation = 0;  // tells a stale wait, since Asio cannot cancel one that is already due
};

Timer::Timer(Loop& loop) : impl_(std::make_shared<Impl>(loop.impl().context)) {}

Timer::~Timer() { cancel(); }

void Timer::after(Duration delay, Handler handler) {
  impl_->timer.expires_after(std::clamp<Duration>(delay, Duration(0), std::chrono::years(10)));
  impl_->timer.async_wait(
      [impl = impl_, generation = ++impl_->generation, handler = std::move(handler)](const error_code&) {
        if (impl->generation == generation) handler();
      });
}

void Timer::cancel() {
  ++impl_->generation;
  impl_->timer.cancel();
}

struct Descriptor::Impl : std::enable_shared_from_this<Impl> {
  Impl(asio::io_context& context, int fd) : stream(context, fd) {}

  void wait(asio::posix::descriptor_base::wait_type type, bool& pending, Handler handler) {
    if (std::exchange(pending, true)) return;
    stream.async_wait(type, [self = shared_from_this(), &pending, handler = std::move(handler)](const error_code&) {
      pending = false;
      if (self->stream.is_open()) handler();
    });
  }

  asio::posix::basic_stream_descriptor<Executor> stream;
  bool reading = false;
  bool writing = false;
};

Descriptor::Descriptor(Loop& loop, OwnedFd fd) : impl_(std::make_shared<Impl>(loop.impl().context, fd.release())) {
  impl_->stream.non_blocking(true);
}

Descriptor::~Descriptor() {
  error_code ignored;
  impl_->stream.close(ignored);
}

int Descriptor::fd() const { return impl_->stream.native_handle(); }

void Descriptor::when_readable(Handler handler) {
  impl_->wait(asio::posix::descriptor_base::wait_read, impl_->reading, std::move(handler));
}

void Descriptor::when_writable(Handler handler) {
  impl_->wait(asio::posix::descriptor_base::wait_write, impl_->writing, std::move(handler));
}

std::optional<std::size_t> Descriptor::read_some(std::span<char> buffer) {
  error_code error;
  const std::size_t count = impl_->stream.read_some(asio::buffer(buffer.data(), buffer.size()), error);
  return unless_closed(count, error);
}

std::optional<std::size_t> Descriptor::write_some(std::string_view bytes) {
  const SigpipeGuard guard;
  error_code error;
  const std::size_t count = impl_->stream.write_some(asio::buffer(bytes.data(), bytes.size()), error);
  return unless_closed(count, error);
}

struct TcpDial::Impl : std::enable_shared_from_this<Impl> {
  explicit Impl(asio::io_context& context) : resolver(context), socket(context) {}

  void connect(const std::vector<tcp::endpoint>& endpoints) {
    asio::async_connect(socket, endpoints, [self = shared_from_this()](const error_code& error, const tcp::endpoint&) {
      self->finish(error);
    });
  }

  void finish(error_code error) {
    if (!handler) return;
    const auto call = std::exchange(handler, nullptr);
    if (!error) socket.set_option(tcp::no_delay(true), error);
    if (error) return call(Error{error.message()});
    call(OwnedFd(socket.release()));
  }

  asio::ip::basic_resolver<tcp, Executor> resolver;
  asio::basic_stream_socket<tcp, Executor> socket;
  std::function<void(Result<OwnedFd>)> handler;
};

TcpDial::TcpDial(Loop& loop, const std::string& host, int port, std::function<void(Result<OwnedFd>)> handler)
    : impl_(std::make_shared<Impl>(loop.impl().context)) {
  impl_->handler = std::move(handler);
  error_code not_numeric;
  const auto address = asio::ip::make_address(host, not_numeric);
  if (!not_numeric) {
    impl_->connect({tcp::endpoint(address, static_cast<asio::ip::port_type>(port))});
    return;
  }
  impl_->resolver.async_resolve(
      host, std::to_string(port), asio::ip::resolver_base::numeric_service,
      [impl = impl_](const error_code& error, const asio::ip::basic_resolver_results<tcp>& found) {
        if (error || !impl->handler) return impl->finish(error);
        impl->connect({found.begin(), found.end()});
      });
}

TcpDial::~TcpDial() {
  impl_->handler = nullptr;
  impl_->resolver.cancel();
  error_code ignored;
  impl_->socket.close(ignored);
}

}  // namespace migrate::remote
