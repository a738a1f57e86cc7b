#include "steps/common/rank_labels.hpp"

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

std::string without_colours(std::string_view line) {
  static const Pattern colour("\x1b\\[[0-9;]*m");
  return contains(line, "\x1b") ? colour.erased_from(line) : std::string(line);
}

}  // namespace migrate::steps
