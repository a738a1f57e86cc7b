#pragma once

#include "steps/common/procedure.hpp"

// slurm.submit without a record: it submits `script` under the name `job`.
namespace migrate::steps::slurm {

void submit_script(Procedure& procedure);
void cancel_script(Procedure& procedure);

}  // namespace migrate::steps::slurm
