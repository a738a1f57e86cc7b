// A site's own trainer profiles, and the batch scripts in which trainers are recognised.

#include "base/yaml_parser.hpp"
#include "steps/trainers/recognition.hpp"
#include "tests/fuzz/target.hpp"

namespace migrate::fuzz {
namespace {

const Target profiles("trainer-profiles", [](std::string_view input) {
  Diagnostics diagnostics;
  const auto tree = parse_yaml(std::make_shared<const SourceFile>(SourceFile{"", std::string(input)}), diagnostics);
  if (!tree) return;
  const auto read = steps::trainers::all_profiles(value_of(*tree));
  if (!read) return require(!read.error().message.empty(), "a refusal gives its cause");
  for (const auto& profile : *read) {
    require(!profile.checkpoint.patterns.empty(), "a profile says how its checkpoints are named");
    require(profile.signal || profile.afterwards == steps::trainers::Afterwards::goes_on, "an unsignalled job goes on");
  }
});

const Target recognition("trainer-recognition", [](std::string_view input) {
  static const auto shipped = *steps::trainers::all_profiles({});
  const auto told = steps::trainers::recognise(input, shipped);
  require(!told || told->folder.value_or("").find('$') == std::string::npos, "a folder holds no shell variable");
});

}  // namespace
}  // namespace migrate::fuzz
