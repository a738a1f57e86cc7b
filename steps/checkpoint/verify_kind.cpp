#include <fmt/core.h>

#include <algorithm>

#include "base/lists.hpp"
#include "base/pattern.hpp"
#include "base/text.hpp"
#include "steps/checkpoint/examination.hpp"
#include "steps/data/manifest.hpp"

namespace migrate::steps {
namespace {

using checkpoint::Examination;
using checkpoint::texts_of;

const std::vector<std::pair<std::string, std::string>> kParts{{"model", "model weights"},
                                                              {"optimizer", "optimiser state"},
                                                              {"schedule", "learning-rate schedule"},
                                                              {"step", "training step"}};
const std::string kSaveAgain = "Take a new checkpoint; if this is a copy, remove the file and copy it again.";

Words part_names() {
  Words names;
  for (const auto& part : kParts) names.push_back(part.first);
  return names;
}

void judge_parts(Procedure& procedure, const Examination& seen) {
  const auto required = procedure.params().list("require");
  for (const auto& [part, words] : kParts) {
    if (!has(required, part) || seen.report["found"][part].number().value_or(0) > 0) continue;
    procedure.report(
        Severity::error,
        fmt::format("{} has no {}; it holds {}", seen.path, words, join(texts_of(seen.report["keys"]), ", ")),
        fmt::format("Have the trainer save it, or say where it is with `keys: {{{}: PATTERN}}`.", part));
  }
  const auto steps = texts_of(seen.report["steps"]);
  if (steps.size() > 1)
    procedure.report(Severity::error, fmt::format("{} mixes files of steps {}", seen.path, first_few(steps)),
                     "Name one checkpoint, not the folder of several; or name the step with `keys: {step: PATTERN}`.");
  if (steps.size() == 1) procedure.measure("step", parse_number(steps.front()).value_or(0));
}

// Why the storage will not outlive the host; empty when nothing says so.
std::string impermanence(const Examination& seen, const Params& params) {
  static const Pattern volatile_type("^(tmpfs|ramfs|devtmpfs|rootfs|overlay|aufs|hugetlbfs|fuse.fuse-overlayfs|)$");
  static const Pattern instance_drive("(?i)instance storage|nvme direct disk|nvme_card$|ephemeral");
  const Value& storage = seen.report["storage"];
  const auto& type = storage["type"].text();
  const auto accepted = params.list("filesystems");
  if (accepted.empty() ? volatile_type.found_in(type) : !has(accepted, type))
    return fmt::format("its file system, {}, is of type '{}'", storage["mount"].text(), type);
  for (const auto& drive : texts_of(storage["drives"]))
    if (instance_drive.found_in(drive)) return fmt::format("it is on an instance's own drive ({})", drive);
  for (const auto& folder : params.list("scratch"))
    if ((seen.path + "/").starts_with(folder.ends_with('/') ? folder : folder + "/"))
      return fmt::format("{} is scratch space", folder);
  return "";
}

void refuse_damage(Procedure& procedure, const Examination& seen) {
  for (const auto& problem : seen.problems)
    procedure.report(Severity::error, fmt::format("checkpoint {}: {}", seen.path, problem), kSaveAgain);
}

// Every host reads its share twice over, side by side, so that the second reading mostly comes from memory.
data::Manifest read_every_byte(Procedure& procedure, const Examination& seen) {
  const auto& hosts = procedure.context().hosts;
  std::vector<Command> commands;
  for (std::size_t i = 0; i < hosts.size(); ++i) {
    const Variables share = data::share_of(i, hosts.size(), procedure.params());
    auto sums = checkpoint::examine_command(seen.path, "crc", share);
    auto hashes = data::manifest_command(seen.path, true, share);
    hashes.env.emplace_back("FOLLOW_LINKS", "1");
    sums.host = hashes.host = hosts[i]->name;
    append(commands, {sums, hashes});
  }
  const auto results = procedure.run_all(std::move(commands));
  data::Manifest manifest;
  for (std::size_t i = 0; i < hosts.size(); ++i) {
    const auto share = checkpoint::read_examination(procedure, *results[2 * i]);
    if (share.path.empty() || share.report["bytes"] != seen.report["bytes"])
      procedure.fail(fmt::format("{} does not see the same {} as {}", hosts[i]->name, seen.path, procedure.host()),
                     "The step's hosts must share the file system, and the trainer must have stopped writing.");
    refuse_damage(procedure, share);
    manifest.merge(data::read_manifest(procedure, *results[2 * i + 1], hosts[i]->name));
  }
  procedure.stop_if_failed();
  if (static_cast<double>(manifest.size()) != seen.report["files"].number() ||
      checkpoint::examine(procedure, seen.path, "list").stamp != seen.stamp)
    procedure.fail(fmt::format("{} changed while it was being read", seen.path),
                   "Have the trainer wait after saving, or save each checkpoint under a name of its own.");
  return manifest;
}

void verify(Procedure& procedure) {
  const Params& params = procedure.params();
  Variables keys;
  for (const auto& [part, pattern] : params.value("keys").entries()) keys.emplace_back("KEY_" + part, pattern.text());
  const auto seen = checkpoint::examine(procedure, params.text("path"), "structure", keys);
  if (!seen.examined)
    procedure.fail(fmt::format("no checkpoint matches {}", params.text("path")), "Check the path, and its mount.");
  refuse_damage(procedure, seen);
  if (seen.problems.empty()) judge_parts(procedure, seen);
  if (const auto why = impermanence(seen, params); !why.empty())
    procedure.report(Severity::error, fmt::format("{} is not on durable storage: {}", seen.path, why),
                     "Save it on shared storage. If this storage is durable, say so with `filesystems` and `scratch`.");
  procedure.stop_if_failed();

  const auto manifest = read_every_byte(procedure, seen);
  const auto digest = data::digest_of(manifest);
  procedure.done().artifacts.push_back({"checkpoint-manifest.txt", data::text_of(manifest)});
  procedure.measure("path", seen.path);
  procedure.measure("format", join(texts_of(seen.report["formats"]), ", "));
  procedure.measure("filesystem", seen.report["storage"]["type"].text());
  procedure.measure("files", static_cast<double>(manifest.size()));
  procedure.measure("bytes", static_cast<double>(data::bytes_in(manifest)));
  procedure.measure("digest", digest);
  if (params.has("digest") && digest != params.text("digest"))
    procedure.fail(
        fmt::format("{} is not the checkpoint that was verified: its digest is {:.23}, not {:.23}", seen.path, digest,
                    params.text("digest")),
        "Compare the two steps' manifests. Remove what differs, or is newer, and copy the checkpoint again.");
}

std::optional<Error> check(const Params& params) {
  for (const auto& [part, pattern] : params.value("keys").entries()) {
    if (!has(part_names(), part))
      return Error{fmt::format("'keys' has '{}', which is not one of {}", part, join(part_names(), ", "))};
    if (const auto compiled = Pattern::compile(pattern.text()); !compiled) return compiled.error();
  }
  return data::check_threads(params);
}

}  // namespace

Kind checkpoint_verify_kind() {
  return {
      .name = "checkpoint.verify",
      .summary = "Proves that a checkpoint is whole, holds all that resuming needs, and lies on durable storage",
      .params = {checkpoint::path_param("path"),
                 {.name = "require",
                  .type = ParamType::list,
                  .help = "the parts that it must hold",
                  .fallback = Value::list_of(part_names()),
                  .choices = part_names()},
                 {.name = "keys",
                  .type = ParamType::map,
                  .help = "for a part with an unusual name, a regular expression for its dotted key"},
                 {.name = "digest", .help = "the digest that it must have, from the step that verified the original"},
                 {.name = "filesystems",
                  .type = ParamType::list,
                  .help = "the file system types that count as durable; else all but tmpfs, overlay and the like"},
                 {.name = "scratch",
                  .type = ParamType::list,
                  .help = "folders that are not durable",
                  .fallback =
                      Value::list_of({"/tmp", "/var/tmp", "/scratch", "/local", "/local_disk", "/ephemeral",
                                      "/mnt/resource", "/mnt/resource_nvme", "/mnt/localssd", "/opt/dlami/nvme"})},
                 data::threads_param()},
      .metrics = {{.name = "step", .help = "the training step that it holds"},
                  {.name = "digest", .help = "the hash of its manifest"},
                  {.name = "path", .help = "the checkpoint that was judged"},
                  {.name = "format", .help = "torch.save, distributed or safetensors"},
                  {.name = "filesystem", .help = "the type of file system that it lies on"},
                  {.name = "files", .help = "files in it"},
                  {.name = "bytes", .unit = "B", .help = "their size"}},
      .tested_against = "real files from PyTorch 1.13 and 2.10 and safetensors 0.7",
      .next = follow<verify>,
      .check = check,
  };
}

}  // namespace migrate::steps
