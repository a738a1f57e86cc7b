#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "steps/framework/kind.hpp"

namespace migrate::steps {

// The script, with `section NAME COMMAND...` defined before it (see sections.sh), LC_ALL=C, the sbin folders at the
// end of PATH, and an end mark after it. Many tools' output has no last line of its own, so only the mark shows that
// all of it arrived. The script must not `exit 0` early, and has no #! line.
std::string sectioned(std::string_view script);

struct Section {
  std::string name;
  CommandResult result;
};

// What a sectioned script printed.
class Sections {
 public:
  // An error when the script itself failed, or its output is incomplete. `what` names it: "the GPU survey".
  static Result<Sections> read(const CommandResult& result, std::string_view what);

  const std::vector<Section>& all() const { return sections_; }
  const CommandResult* find(std::string_view name) const;
  // A section's output, which may be empty; an error, worded by trouble_with(), when its command failed or never ran.
  Result<std::string_view> output(std::string_view name, std::string_view tool) const;

 private:
  std::vector<Section> sections_;
};

}  // namespace migrate::steps
