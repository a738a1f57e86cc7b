#include "orchestrator/remote/link/process_link.hpp"

#include <utility>

#include "base/text.hpp"

namespace migrate::remote {
namespace {

class ProcessLink final : public Link {
 public:
  ProcessLink(Loop& loop, Events events) : events_(std::move(events)), closing_(loop) {}

  std::optional<Error> start(Loop& loop, const Program& program) {
    auto started = ChildProcess::start(loop, program,
                                       {[this](Stream stream, std::string_view bytes) { on_data(stream, bytes); },
                                        [this](Stream stream) { on_end(stream); }});
    if (!started) return started.error();
    child_ = std::move(*started);
    return std::nullopt;
  }

  void write(std::string_view bytes) override { child_->write(bytes); }

 private:
  using Stream = ChildProcess::Stream;

  void on_data(Stream stream, std::string_view bytes) {
    if (stream == Stream::output) return events_.on_data(bytes);
    events_.on_progress("on stderr: " + std::string(trim(bytes)));
    keep_errors(bytes);
  }

  void on_end(Stream stream) {
    if (stream == Stream::output) output_ended_ = true;
    if (stream == Stream::errors) errors_ended_ = true;
    if (stream == Stream::errors && !output_ended_) return;
    // The reason may still be on its way, but a descendant can hold the other streams open for ever.
    closing_.after(Duration(output_ended_ && errors_ended_ ? 0 : 1000),
                   [this] { std::exchange(events_.on_closed, nullptr)(explain_closed_link(errors())); });
  }

  Events events_;
  Timer closing_;
  bool output_ended_ = false;
  bool errors_ended_ = false;
  std::unique_ptr<ChildProcess> child_;
};

}  // namespace

Result<std::unique_ptr<Link>> open_process_link(Loop& loop, const Program& program, Link::Events events) {
  auto link = std::make_unique<ProcessLink>(loop, std::move(events));
  if (const auto error = link->start(loop, program)) return *error;
  return std::unique_ptr<Link>(std::move(link));
}

}  // namespace migrate::remote
