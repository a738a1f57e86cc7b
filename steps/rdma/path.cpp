#include "steps/rdma/path.hpp"

#include <fmt/core.h>

#include "base/pattern.hpp"
#include "base/text.hpp"
#include "steps/common/numbers.hpp"

namespace migrate::steps::rdma {
namespace {

constexpr const char* kMemlockRemedy =
    "Locked memory is limited where the program runs. For a job, set LimitMEMLOCK=infinity for slurmd and "
    "PropagateResourceLimitsExcept=MEMLOCK in slurm.conf; for SSH, set memlock to unlimited in /etc/security/limits.d.";

std::string unacknowledged_remedy(const Params& params) {
  constexpr const char* kOnRoce =
      "check the GID index (`gid_index`; show_gids lists those of RoCE v2), that the traffic class (`dscp`) is the "
      "lossless one, and that every switch on the path carries the hosts' MTU";
  constexpr const char* kWhat = "The two ends connected, but packets were never acknowledged";
  if (params.text("fabric") == "roce") return fmt::format("{}: {}.", kWhat, kOnRoce);
  return fmt::format("{}. On InfiniBand, check the partition keys and look for a flapping link. On RoCE, {}.", kWhat,
                     kOnRoce);
}

}  // namespace

std::vector<ParamSpec> path_params() {
  return {{.name = "fabric",
           .help = "The kind of fabric; on infiniband, `dscp` is ignored",
           .choices = {"infiniband", "roce"}},
          {"gid_index", ParamType::integer, "For RoCE, the GID to use"},
          {"dscp", ParamType::integer, "For RoCE, the code point of the lossless class"},
          {"traffic_class", ParamType::integer, "The whole traffic class, in place of that: 106 is DSCP 26 with ECN"}};
}

std::optional<Error> check_path_params(const Params& params) {
  return check_ranges(params, {{"gid_index", 0, 255}, {"dscp", 0, 63}, {"traffic_class", 0, 255}});
}

std::optional<std::int64_t> traffic_class_of(const Params& params) {
  constexpr std::int64_t kEcnCapable = 2;
  if (params.has("traffic_class")) return params.integer("traffic_class");
  if (!params.has("dscp") || params.text("fabric") == "infiniband") return std::nullopt;
  return 4 * params.integer("dscp") + kEcnCapable;
}

std::optional<Cause> known_cause(std::string_view output, const Params& params) {
  static const Pattern memlock(
      R"(^.*(max locked memory|ulimit -l|RLIMIT_MEMLOCK|ibv_(reg_mr\w*|create_[cq][qp]).*Cannot allocate memory).*)");
  static const Pattern unacknowledged(
      R"(^.*(Failed status(-.*\(| )12\b|[Cc]ompletion.* (error |status=)12\b|RETRY_EXC_ERR|[Tt]ransport retry count(er)? exceeded).*)");
  static const Pattern unroutable(
      R"(^.*(ibv_modify_qp failed|Failed to modify QP.* to RTR|Unable to Connect the HCA).*)");
  if (const auto found = memlock.search(output)) return Cause{excerpt_of((*found)[0]), kMemlockRemedy};
  if (const auto found = unacknowledged.search(output))
    return Cause{excerpt_of((*found)[0]), unacknowledged_remedy(params)};
  if (const auto found = unroutable.search(output)) {
    return Cause{excerpt_of((*found)[0]),
                 "No route leads to the other adapter. Check that both are on one fabric; on RoCE, that the GID index "
                 "(`gid_index`) is of RoCE v2 and that the adapters' addresses can reach each other."};
  }
  return std::nullopt;
}

}  // namespace migrate::steps::rdma
