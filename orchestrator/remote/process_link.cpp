#include <fmt/core.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "orchestrator/remote/link.hpp"
#include "runbooks/syntax/text.hpp"

namespace migrate::remote {
namespace {

constexpr std::size_t kErrorsKept = 8192;
constexpr std::string_view kUnknownKey = "the host key is unknown";
constexpr std::string_view kChangedKey = "the host key has changed";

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

std::string_view line_with(std::string_view text, std::initializer_list<std::string_view> phrases) {
  for (const std::string_view line : split_lines(text)) {
    for (const std::string_view phrase : phrases) {
      if (contains(line, phrase)) return trim(line);
    }
  }
  return {};
}

}  // namespace

Result<std::unique_ptr<Link>> open_process_link(Loop& loop, const Program& program, Link::Events events) {
  auto child = Child::start(program);
  if (!child) return child.error();
  return std::unique_ptr<Link>(std::make_unique<ProcessLink>(loop, std::move(*child), std::move(events)));
}

LinkFailure unknown_host_key(std::string_view detail) {
  return {LinkFailure::Kind::host_key, fmt::format("{} ({})", kUnknownKey, detail),
          "Check its fingerprint and enrol it: migrate doctor --enrol"};
}

LinkFailure changed_host_key(std::string_view detail) {
  return {LinkFailure::Kind::host_key, fmt::format("{} ({})", kChangedKey, detail),
          "If the host was reimaged, check its fingerprint and enrol it: migrate doctor --enrol"};
}

bool can_be_enrolled(std::string_view reason) {
  return reason.starts_with(kUnknownKey) || reason.starts_with(kChangedKey);
}

LinkFailure refused_login(std::string_view detail) {
  return {LinkFailure::Kind::login, fmt::format("the login was refused ({})", detail),
          "Check ansible_user, and that the key is in ssh-agent or ansible_ssh_private_key_file; then: migrate doctor"};
}

LinkFailure no_answer(std::string_view detail) {
  return {LinkFailure::Kind::unreachable, std::string(detail),
          "Check that the host is up, and its ansible_host and ansible_port; then: migrate doctor"};
}

LinkFailure explain_closed_link(std::string_view errors) {
  if (const auto line = line_with(errors, {"revoked"}); !line.empty()) {
    return {LinkFailure::Kind::host_key, fmt::format("the host key is revoked ({})", line),
            "Give the host a new key; then: migrate doctor --enrol"};
  }
  if (const auto line = line_with(errors, {" has changed and you"}); !line.empty()) return changed_host_key(line);
  if (const auto line = line_with(errors, {"host key is known for", "Host key verification failed"}); !line.empty()) {
    return unknown_host_key(line);
  }
  if (const auto line = line_with(errors, {"Permission denied (", "Too many authentication"}); !line.empty()) {
    return refused_login(line);
  }
  if (const auto line = line_with(errors, {"connect to host", "Could not resolve", "open failed"}); !line.empty()) {
    return no_answer(line);
  }
  if (const auto line = line_with(errors, {"Unable to negotiate", "Bad configuration", "Bad owner"}); !line.empty()) {
    return {LinkFailure::Kind::setup, std::string(line), "Correct the SSH configuration; then: migrate doctor"};
  }
  const auto lines = split_lines(trim(errors));
  const std::string last = lines.empty() ? "" : fmt::format(" ({})", trim(lines.back()));
  if (line_with(errors, {"exchange", "Connection closed", "Connection reset", "closed by remote"}).empty()) {
    return {LinkFailure::Kind::login, "the shell on the host ended" + last,
            "Check that the account can run `sh` over SSH; then: migrate doctor"};
  }
  return {LinkFailure::Kind::dropped, "the connection was closed" + last,
          "Check sshd's log and its MaxStartups, or lower ssh.max_handshakes; then: migrate doctor"};
}

}  // namespace migrate::remote
