#include "steps/common/rank_labels.hpp"

#include <map>

#include "base/pattern.hpp"
#include "base/text.hpp"

namespace migrate::steps {

std::string_view without_rank_labels(std::string_view line) {
  static const Pattern labels(
      R"(\A(?:)"
      R"( *(?:P\d+ +)?\d+:(?: |\z))"                       // srun --label; P1 is a part of a heterogeneous job
      R"(|\[[^\[\]\s]+\](?:\[\S+\])?<std(?:out|err)>: ?)"  // Open MPI's --tag-output, and Horovod
      R"(|\[[A-Za-z_]*\d+\]:)"                             // torchrun --tee
      R"(|\[\d+\] )"                                       // -prepend-rank of MPICH and Intel MPI
      R"(|\([^()]*pid=\d+[^()]*\) )"                       // Ray and SkyPilot
      R"(|[\w.-]+/\d+ )"                                   // torchx and NeMo-Run
      R"(|[\w.-]*\d[\w.-]*:(?: |\z))"  // pdsh, which DeepSpeed uses; the digit tells a host from "loss: "
      R"()+)");
  const auto found = labels.search(line);
  return found ? line.substr(found->front().size()) : line;
}

std::string with_tagged_lines_joined(std::string_view output) {
  static const Pattern tag(R"((?:\[[^\[\]\s]*\d,\d+\](?:\[[^\[\]\s]+:\w+\])?|\[\d+\])<std(?:out|err)>:)");
  if (!contains(output, "<std")) return std::string(output);
  std::string joined;
  std::map<std::string_view, std::string> unfinished;  // by tag
  for (const std::string_view line : split_lines(output)) {
    const auto tags = tag.search_all(line);
    const std::string_view untagged(line.data(), tags.empty() ? line.data() + line.size() : tags.front()[0].data());
    if (!untagged.empty()) joined.append(untagged).push_back('\n');
    for (std::size_t i = 0; i < tags.size(); ++i) {
      const std::string_view name = tags[i][0];
      const bool ends_line = i + 1 == tags.size();
      std::string_view piece(name.data() + name.size(), ends_line ? line.data() + line.size() : tags[i + 1][0].data());
      // Open MPI 5, whose job names have an @, adds a space.
      if (contains(name, "@") && piece.starts_with(' ')) piece.remove_prefix(1);
      unfinished[name].append(piece);
      if (ends_line) joined.append(name).append(unfinished.extract(name).mapped()).push_back('\n');
    }
  }
  for (const auto& [name, piece] : unfinished) joined.append(name).append(piece).push_back('\n');
  return joined;
}

std::string without_colours(std::string_view text) {
  static const Pattern colour("\x1b\\[[0-9;]*m");
  return contains(text, "\x1b") ? colour.erased_from(text) : std::string(text);
}

}  // namespace migrate::steps
