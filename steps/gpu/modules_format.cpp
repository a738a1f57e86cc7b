#include <algorithm>

#include "base/lists.hpp"
#include "base/text.hpp"
#include "steps/common/readings.hpp"
#include "steps/framework/format.hpp"
#include "steps/gpu/modules.hpp"

namespace migrate::steps {
namespace gpu {
namespace {

Result<std::vector<Measurement>> read(std::string_view output, const Value& /*options*/) {
  const auto modules = read_modules(output);
  if (!modules) return modules.error();
  Readings readings;
  readings.count("modules", modules->names.size());
  readings.count("nvidia", modules->has("nvidia") ? 1 : 0);
  readings.count("peer_memory", modules->has_peer_memory() ? 1 : 0);
  readings.count("ib_uverbs", modules->has("ib_uverbs") ? 1 : 0);
  return readings.take();
}

}  // namespace

bool Modules::has(std::string_view name) const { return migrate::has(names, name); }

Result<Modules> read_modules(std::string_view output) {
  Modules modules;
  for (const auto line : split_lines(output)) {
    const auto words = split_words(line);
    if (words.empty() || words[0] == "Module") continue;
    if (words.size() < 3 || !parse_integer(words[1]))
      return Error{"expected a line of lsmod, and got: " + first_line(line)};
    modules.names.emplace_back(words[0]);
  }
  if (modules.names.empty()) return Error{"lsmod lists no module"};
  return modules;
}

}  // namespace gpu

Format gpu_modules_format() {
  return {.name = "lsmod",
          .summary = "lsmod, or /proc/modules",
          .metrics = {{"modules", "", Better::unknown, "Modules loaded"},
                      {"nvidia", "", Better::higher, "1 when the GPU driver is loaded, else 0"},
                      {"peer_memory", "", Better::higher, "1 when nvidia_peermem or nv_peer_mem is loaded, else 0"},
                      {"ib_uverbs", "", Better::higher, "1 when programs can use RDMA, else 0"}},
          .read = gpu::read};
}

}  // namespace migrate::steps
