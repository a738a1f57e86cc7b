#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/lists.hpp"
#include "base/masker.hpp"
#include "orchestrator/remote/protocol.hpp"

// The text that travels between the controller and the runner. No I/O.
namespace migrate::remote::wire {

using RequestId = std::int64_t;
inline constexpr RequestId kLinkItself = 0;  // the greeting and pings

inline constexpr std::string_view kSpoolHeader = "#spool\n";  // starts each output file
inline constexpr std::string_view kPing = "_ping\n";

// Why this cannot be sent, if so.
std::optional<std::string> flaw_in(const Claim& claim);
std::optional<std::string> flaw_in(const Launch& launch);

// Each request is one compound command, so a shell that gets only part of it runs nothing.
// The runner's function of the same name says what each does.
std::string hello(std::string_view spool, std::string_view migration, std::string_view host);
std::string launch(RequestId id, const Launch& launch, const Names& secrets);
std::string collect(RequestId id, const Launch& launch);
std::string stop(const Claim& claim);
std::string check(RequestId id, const Claim& claim);  // that it is still served; also frees spool space
std::string watch(RequestId id, const Claim& claim, std::uint64_t out_offset, std::uint64_t err_offset);
std::string clean(RequestId id);

struct Answer {
  RequestId id = 0;
  std::string_view type;
  std::string_view body;
};
std::optional<Answer> parse_answer(std::string_view line);  // absent for what a login script printed

std::string decode_base64(std::string_view text);  // empty for what is not base64

// Puts one stream of a command's output together from the runner's answers.
class Capture {
 public:
  void add(std::string_view part, std::string_view body);  // `part` is text, head or tail

  struct Output {
    std::string text;
    bool cut = false;
  };
  Output finish(std::string_view size_and_flaw, const Masker& masker) const;

 private:
  std::string head_;
  std::string tail_;
};

}  // namespace migrate::remote::wire
