#include "steps/slurm/job_id.hpp"

#include <fmt/core.h>

#include "base/text.hpp"

namespace migrate::steps::slurm {

std::string whole_id_in(std::string_view id) { return std::string(id.substr(0, id.find_first_of("_+"))); }

std::string task_in(std::string_view id) { return contains(id, "_") ? std::string(id.substr(id.find('_') + 1)) : ""; }

std::string job_label(std::string_view id, std::string_view name) {
  return fmt::format("job {} ({})", id, printable(name));
}

}  // namespace migrate::steps::slurm
