#include "steps/nccl/causes.hpp"

#include <vector>

#include "base/pattern.hpp"
#include "base/text.hpp"

namespace migrate::steps::nccl {
namespace {

struct Symptom {
  Pattern line;
  const char* remedy;
};

const std::vector<Symptom>& symptoms() {
  static const std::vector<Symptom> all{
      {Pattern(R"(^.*MNNVL.*not working.*)"),
       "NVLink between hosts needs IMEX on each, and a channel in /dev/nvidia-caps-imex-channels that the job can "
       "open."},
      {Pattern(R"(^.*system not yet initialized.*)"),
       "The GPUs there have left their NVLink fabric. Read the fabric manager's log, and restart it."},
      {Pattern(R"(^.*(driver version is insufficient|unsupported display driver|no kernel image is available).*)"),
       "The `program` or its NCCL was built for another CUDA version or GPU. Build it for this cluster."},
      {Pattern(R"(^.*(error while loading shared libraries|execve\(\): .*No such file).*)"),
       "Install the `program` and its libraries on every node, or set PATH and LD_LIBRARY_PATH in `env`."},
      {Pattern(R"(^.*(/dev/shm/nccl|shared memory segment).*(No space|[Ff]ailed|Error).*)"),
       "Give the job a larger /dev/shm, and set RemoveIPC=no in logind.conf."},
      {Pattern(R"(^.*(Cuda|CUDA) failure.*(out of memory|busy or unavailable).*)"),
       "See that no other process holds the GPUs there, or choose a smaller `size`."},
      {Pattern(R"(^.*(CUDA failure.*invalid device ordinal|Invalid number of GPUs|Duplicate GPU detected).*)"),
       "The job has fewer GPUs than ranks there. Correct `gpus_per_node`."},
      {Pattern(
           R"(^.*NCCL WARN .*(no socket interface found|[Cc]onnect.*(No route to host|Network is unreachable|timed out)).*)"),
       "The ranks cannot meet over TCP. Name the management interface as NCCL_SOCKET_IFNAME in `env`, and open the "
       "firewall between the nodes."},
      {Pattern(R"(^.*(not built with SLURM's PMI|Invalid MPI type|PMIX ERROR|PMI2?_Init failed).*)"),
       "The launcher's MPI type does not suit the program. Give another, such as --mpi=pmi2, in `launcher_args`."},
      {Pattern(R"(^.*Unable to allocate resources.*)"),
       "Slurm did not start the job. Free the nodes or raise `queue_wait`; a partition or a reservation goes in "
       "`launcher_args`."},
      {Pattern(R"(^.*UCX +ERROR.*)"), "MPI could not start over UCX. Name its adapters as UCX_NET_DEVICES in `env`."},
  };
  return all;
}

}  // namespace

std::optional<rdma::Cause> known_cause(std::string_view output, const Params& params) {
  if (auto cause = rdma::known_cause(output, params)) return cause;
  for (const Symptom& symptom : symptoms())
    if (const auto found = symptom.line.search(output)) return rdma::Cause{excerpt_of((*found)[0]), symptom.remedy};
  return std::nullopt;
}

}  // namespace migrate::steps::nccl
