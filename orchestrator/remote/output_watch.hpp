#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/masker.hpp"
#include "orchestrator/remote/fleet.hpp"
#include "orchestrator/remote/wire.hpp"

namespace migrate::remote {

// Follows one command's output for a Watcher: remembers how far it has got, so that a new link can go on from there,
// and holds back text that may be the start of a secret.
class OutputWatch {
 public:
  OutputWatch(Claim claim, Fleet::Watcher watcher, const Masker& masker);

  const Claim& claim() const { return claim_; }
  std::string request(wire::RequestId id) const;
  void read_answer(const wire::Answer& answer);         // any but the last, `watched`
  void end(const std::optional<std::string>& trouble);  // calls the Watcher for the last time

 private:
  struct Stream {
    bool is_stderr = false;
    std::uint64_t offset = wire::kSpoolHeader.size();  // of the next byte, in the spool's file
    std::string held;
    bool after_gap = false;  // then `held` may begin in the middle of a secret
  };
  void skip_to(Stream& stream, std::uint64_t offset);
  void show(Stream& stream, std::size_t length);

  Claim claim_;
  Fleet::Watcher watcher_;
  const Masker* masker_;
  Stream out_;
  Stream err_{.is_stderr = true};
};

}  // namespace migrate::remote
