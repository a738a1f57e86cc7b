#include "orchestrator/remote/output_watch.hpp"

#include <fmt/core.h>

#include <utility>

#include "base/base64.hpp"
#include "base/text.hpp"

namespace migrate::remote {

OutputWatch::OutputWatch(Claim claim, Fleet::Watcher watcher, const Masker& masker)
    : claim_(std::move(claim)), watcher_(std::move(watcher)), masker_(&masker) {}

std::string OutputWatch::request(wire::RequestId id) const { return wire::watch(id, claim_, out_.offset, err_.offset); }

void OutputWatch::read_answer(const wire::Answer& answer) {
  Stream& stream = answer.type.starts_with("err-") ? err_ : out_;
  if (answer.type.ends_with("-head")) {
    const std::string bytes = decode_base64(answer.body).value_or("");
    // The rest of a secret may have been blotted out in the spool since its start was read.
    if (bytes.starts_with('*') && !stream.held.empty()) {
      watcher_.on_output(masker_->mask(std::exchange(stream.held, {}), false, /*open_end=*/true), stream.is_stderr);
      stream.after_gap = true;
    }
    stream.offset += bytes.size();
    stream.held += bytes;
    show(stream, masker_->settled_length(stream.held));
  } else if (answer.type.ends_with("-at")) {
    skip_to(stream, static_cast<std::uint64_t>(parse_integer(answer.body).value_or(0)));
  }
}

void OutputWatch::end(const std::optional<std::string>& trouble) {
  if (!trouble) {
    show(out_, out_.held.size());
    show(err_, err_.held.size());
  }
  watcher_.on_end(trouble);
}

void OutputWatch::skip_to(Stream& stream, std::uint64_t offset) {
  if (offset <= stream.offset) return;
  const std::string before = masker_->mask(std::exchange(stream.held, {}), /*open_start=*/false, /*open_end=*/true);
  watcher_.on_output(fmt::format("{}\n[... {} bytes left out ...]\n", before, offset - stream.offset),
                     stream.is_stderr);
  stream.offset = offset;
  stream.after_gap = true;
}

void OutputWatch::show(Stream& stream, std::size_t length) {
  if (length == 0) return;
  const std::string text = masker_->mask(stream.held.substr(0, length), std::exchange(stream.after_gap, false));
  stream.held.erase(0, length);
  watcher_.on_output(text, stream.is_stderr);
}

}  // namespace migrate::remote
