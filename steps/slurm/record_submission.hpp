#pragma once

#include "steps/common/procedure.hpp"

// slurm.submit with a record: it submits each of its jobs, after those that it waits for.
namespace migrate::steps::slurm {

void submit_record(Procedure& procedure);
void cancel_record(Procedure& procedure);

}  // namespace migrate::steps::slurm
