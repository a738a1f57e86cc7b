#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "orchestrator/remote/link.hpp"

namespace migrate::remote {
namespace {

constexpr std::size_t kErrorsKept = 8192;

class ProcessLink final : public Link {
 public:
  ProcessLink(Loop& loop, std::unique_ptr<Child> child, Events events)
      : child_(std::move(child)),
        events_(std::move(events)),
        input_(loop, child_->input.release()),
        output_(loop, child_->output.release()),
        errors_(loop, child_->errors.release()),
        closing_(loop) {
    read_from(output_);
    read_from(errors_);
  }

  void write(std::string_view bytes) override {
    unsent_ += bytes;
    flush();
  }

 private:
  void flush() {
    const ssize_t count = send(input_.fd(), unsent_.data(), unsent_.size(), MSG_NOSIGNAL);
    if (count < 0 && errno != EAGAIN && errno != EINTR) return close_soon();
    if (count > 0) unsent_.erase(0, static_cast<std::size_t>(count));
    if (!unsent_.empty()) input_.when_writable([this] { flush(); });
  }

  void read_from(Descriptor& stream) {
    stream.when_readable([this, &stream] {
      std::array<char, 65536> buffer;
      const ssize_t count = read(stream.fd(), buffer.data(), buffer.size());
      if (count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR)) {
        (&stream == &output_ ? output_ended_ : errors_ended_) = true;
        if (output_ended_) close_soon();
        return;
      }
      const std::string_view bytes(buffer.data(), count > 0 ? static_cast<std::size_t>(count) : 0);
      if (&stream == &output_) {
        events_.on_data(bytes);
      } else {
        said_ += bytes;
        if (said_.size() > kErrorsKept) said_.erase(0, said_.size() - kErrorsKept);
      }
      read_from(stream);
    });
  }

  // Waits a moment for the last words on stderr, which a proxy's process may hold open.
  void close_soon() {
    closing_.after(Duration(output_ended_ && errors_ended_ ? 0 : 1000),
                   [this] { std::exchange(events_.on_closed, nullptr)(explain_closed_link(said_)); });
  }

  std::unique_ptr<Child> child_;
  Events events_;
  Descriptor input_;
  Descriptor output_;
  Descriptor errors_;
  Timer closing_;
  std::string unsent_;
  std::string said_;
  bool output_ended_ = false;
  bool errors_ended_ = false;
};

}  // namespace

Result<std::unique_ptr<Link>> open_process_link(Loop& loop, const Program& program, Link::Events events) {
  auto child = Child::start(program);
  if (!child) return child.error();
  return std::unique_ptr<Link>(std::make_unique<ProcessLink>(loop, std::move(*child), std::move(events)));
}

}  // namespace migrate::remote
