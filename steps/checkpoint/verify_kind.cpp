#include <fmt/core.h>

#include <algorithm>

#include "base/lists.hpp"
#include "base/pattern.hpp"
#include "base/text.hpp"
#include "steps/checkpoint/choice.hpp"
#include "steps/data/manifest.hpp"
#include "steps/workload/saved_steps.hpp"

namespace migrate::steps {
namespace {

using checkpoint::Candidate;
using checkpoint::Contents;
using checkpoint::Depth;
using trainers::CheckpointLayout;

const std::string kSaveAgain = "Take a new checkpoint; if this is a copy, remove the file and copy it again.";

// The trainer's layout, with the step's own parameters in its place where they are given.
CheckpointLayout layout_of(Procedure& procedure) {
  const Params& params = procedure.params();
  auto layout = procedure.need(trainers::profile_of(params), "Correct `trainer` or `trainers`.").checkpoint;
  // Without a trainer, a folder is one checkpoint whatever it holds.
  if (!params.has("trainer")) layout.patterns.clear();
  if (params.has("require")) layout.required = params.list("require");
  for (const auto& [part, pattern] : params.value("keys").entries()) layout.keys.set(part, pattern);
  return layout;
}

void judge_parts(Procedure& procedure, const Contents& seen, const Words& required) {
  for (const auto& part : required) {
    if (has(seen.parts, part)) continue;
    procedure.report(
        Severity::error,
        fmt::format("{} has no {}; it holds {}", seen.path, checkpoint::in_words(part), join(seen.keys, ", ")),
        fmt::format("Have the trainer save it, or say where it is with `keys: {{{}: PATTERN}}`.", part));
  }
  if (seen.steps.size() > 1)
    procedure.report(Severity::error, fmt::format("{} mixes files of steps {}", seen.path, first_few(seen.steps)),
                     "Name one checkpoint, not the folder of several; or name the step with `keys: {step: PATTERN}`.");
}

// Why the storage will not outlive the host; empty when nothing says so.
std::string impermanence(const Contents& seen, const Params& params) {
  static const Pattern volatile_type("^(tmpfs|ramfs|devtmpfs|rootfs|overlay|aufs|hugetlbfs|fuse.fuse-overlayfs|)$");
  static const Pattern instance_drive("(?i)instance storage|nvme direct disk|nvme_card$|ephemeral");
  const auto& type = seen.storage.type;
  const auto accepted = params.list("filesystems");
  if (accepted.empty() ? volatile_type.found_in(type) : !has(accepted, type))
    return fmt::format("its file system, {}, is of type '{}'", seen.storage.mount, type);
  for (const auto& drive : seen.storage.drives)
    if (instance_drive.found_in(drive)) return fmt::format("it is on an instance's own drive ({})", drive);
  for (const auto& folder : params.list("scratch"))
    if ((seen.path + "/").starts_with(folder.ends_with('/') ? folder : folder + "/"))
      return fmt::format("{} is scratch space", folder);
  return "";
}

void refuse_damage(Procedure& procedure, const Contents& seen) {
  for (const auto& problem : seen.problems) {
    procedure.report(Severity::error, fmt::format("checkpoint {}: {}", seen.path, problem),
                     problem.ends_with("Permission denied")
                         ? "Some savers leave their files to the job's owner alone. Give the step `sudo: true`."
                         : kSaveAgain);
  }
}

// Every host reads its share twice over, side by side, so that the second reading mostly comes from memory.
data::Manifest read_every_byte(Procedure& procedure, const Contents& seen) {
  const auto& hosts = procedure.context().hosts;
  // A safetensors file has no checksums, and one host has no other to agree with.
  const bool checks_sums = hosts.size() > 1 || seen.formats != Words{"safetensors"};
  std::vector<Command> commands;
  for (std::size_t i = 0; i < hosts.size(); ++i) {
    const Variables share = data::share_of(i, hosts.size(), procedure.params());
    auto sums = checkpoint::contents_command(seen.path, Depth::crc, share);
    auto hashes = data::manifest_command(seen.path, share);
    sums.host = hashes.host = hosts[i]->name;
    append(commands, checks_sums ? std::vector{sums, hashes} : std::vector{hashes});
  }
  const auto results = procedure.run_all(std::move(commands));
  auto result = results.begin();
  data::Manifest manifest;
  for (const Host* host : hosts) {
    if (checks_sums) {
      const auto share = checkpoint::read_contents(procedure, seen.path, **result++);
      if (share.stamp.empty() || share.bytes != seen.bytes)
        procedure.fail(fmt::format("{} does not see the same {} as {}", host->name, seen.path, procedure.host()),
                       "The step's hosts must share the file system, and the trainer must have stopped writing.");
      refuse_damage(procedure, share);
    }
    manifest.merge(data::read_manifest(procedure, **result++, host->name));
  }
  procedure.stop_if_failed();
  const auto& listing = procedure.run(checkpoint::contents_command(seen.path, Depth::list));
  if (manifest.size() != seen.files || checkpoint::read_contents(procedure, seen.path, listing).stamp != seen.stamp)
    procedure.fail(fmt::format("{} changed while it was being read", seen.path),
                   "Have the trainer wait after saving, or save each checkpoint under a name of its own.");
  return manifest;
}

struct Chosen {
  Contents subject;
  std::optional<Contents> successor;
};

// Fails unless the trainer would load a checkpoint at `path` that is finished. Waits for a save that is under way.
Chosen choose_checkpoint(Procedure& procedure, const std::string& path, const CheckpointLayout& layout) {
  const Params& params = procedure.params();
  const Time deadline = procedure.now() + params.duration("wait");
  checkpoint::ContentsReader reader(procedure, layout.keys,
                                    params.has("ranks") ? std::optional(params.integer("ranks")) : std::nullopt);
  while (true) {
    const auto survey = checkpoint::take_survey(procedure, path, layout);
    if (survey.candidates.empty()) {
      const bool is_folder = params.has("trainer") && !contains(path, "*");
      procedure.fail(fmt::format("no checkpoint matches {}", path),
                     fmt::format("Check the path, its mount, and that this account may read it.{}",
                                 is_folder ? " This trainer's are named " + join(layout.patterns, " or ") + "." : ""));
    }
    const auto choice = checkpoint::choose(survey, layout, [&](const Candidate& one) { return reader.of(one); });
    if (choice.unsettled != nullptr && survey.age_of(*choice.unsettled) < params.duration("wait") &&
        procedure.wait_until(deadline))
      continue;
    append(procedure.done().findings, choice.findings);
    const Candidate& subject = *choice.subject;
    if (!subject.unfinished.empty())
      procedure.fail(fmt::format("checkpoint {} is unfinished: {}", subject.path, first_few(subject.unfinished)),
                     "If the job is still saving it, run the step again. Otherwise move it out of the folder, or take "
                     "a new checkpoint.");
    Chosen chosen{.subject = reader.of(subject)};
    if (choice.successor != nullptr) chosen.successor = reader.of(*choice.successor);
    return chosen;
  }
}

struct Verified {
  Contents contents;
  data::Manifest manifest;
  training::SavedSteps steps;
};

Verified verify_one(Procedure& procedure, const std::string& path, const CheckpointLayout& layout) {
  const auto [seen, successor] = choose_checkpoint(procedure, path, layout);
  refuse_damage(procedure, seen);
  if (seen.problems.empty()) judge_parts(procedure, seen, layout.required);
  if (const auto why = impermanence(seen, procedure.params()); !why.empty())
    procedure.report(Severity::error, fmt::format("{} is not on durable storage: {}", seen.path, why),
                     "Save it on shared storage. If this storage is durable, say so with `filesystems` and `scratch`.");
  procedure.stop_if_failed();
  Verified verified{seen, read_every_byte(procedure, seen)};
  if (const auto step = seen.step()) verified.steps.by_task[""] = {*step, seen.epoch};
  if (successor) read_every_byte(procedure, *successor);
  return verified;
}

// As one checkpoint: each file under its task's number, at the lowest of their steps.
Verified verify_tasks(Procedure& procedure, const std::string& path, const Words& tasks,
                      const CheckpointLayout& layout) {
  std::optional<Contents> earliest;
  data::Manifest manifest;
  training::SavedSteps steps;
  for (const auto& task : tasks) {
    const Verified one = verify_one(procedure, checkpoint::path_of_task(path, task), layout);
    if (!earliest || one.contents.step() < earliest->step()) earliest = one.contents;
    if (const auto step = one.contents.step()) steps.by_task[task] = {*step, one.contents.epoch};
    for (const auto& [name, entry] : one.manifest) manifest[fmt::format("{}/{}", task, name)] = entry;
  }
  Verified all{earliest.value_or(Contents{}), manifest, steps};
  all.contents.path = path;
  return all;
}

void verify(Procedure& procedure) {
  const Params& params = procedure.params();
  const std::string& path = params.text("path");
  const CheckpointLayout layout = layout_of(procedure);
  const Words tasks = checkpoint::array_tasks_in(procedure, path);
  const auto [seen, manifest, steps] =
      tasks.empty() ? verify_one(procedure, path, layout) : verify_tasks(procedure, path, tasks, layout);
  const auto digest = data::digest_of(manifest);
  procedure.done().artifacts.push_back({"checkpoint-manifest.txt", data::text_of(manifest)});
  if (const auto step = seen.step()) {
    procedure.measure("step", static_cast<double>(*step));
    procedure.measure("saved_steps", steps.text());
  }
  procedure.measure("path", seen.path);
  procedure.measure("format", join(seen.formats, ", "));
  procedure.measure("filesystem", seen.storage.type);
  procedure.measure("files", static_cast<double>(manifest.size()));
  procedure.measure("bytes", static_cast<double>(data::bytes_in(manifest)));
  procedure.measure("digest", digest);
  procedure.measure("seconds", seconds_in(procedure.now() - procedure.context().started));
  if (params.has("digest") && digest != params.text("digest"))
    procedure.fail(fmt::format("{} is not the checkpoint that was verified: its digest is {:.23}, not {:.23}",
                               seen.path, digest, params.text("digest")),
                   "Compare the two steps' manifests. If the job has run here, what is newer is its work: keep it. "
                   "Otherwise remove what differs, and copy the checkpoint again.");
}

std::optional<Error> check(const Params& params) {
  if (auto error = trainers::check_part_keys(params.value("keys"))) return error;
  if (auto error = trainers::check_trainers(params)) return error;
  if (params.has("ranks") && params.integer("ranks") < 1) return Error{"'ranks' must be at least 1"};
  return data::check_threads(params);
}

}  // namespace

Kind checkpoint_verify_kind() {
  return {
      .name = "checkpoint.verify",
      .summary = "Proves that the checkpoint which the trainer will load is whole, enough to resume from, and durable",
      .params = {checkpoint::path_param("path"),
                 trainers::trainer_param(),
                 trainers::trainers_param(),
                 {.name = "require",
                  .type = ParamType::list,
                  .help = "the parts that it must hold; else the trainer's, which are usually all",
                  .choices = trainers::part_names()},
                 {.name = "keys",
                  .type = ParamType::map,
                  .help = "for a part with an unusual name, a regular expression for its dotted key"},
                 {.name = "ranks",
                  .type = ParamType::integer,
                  .help = "how many ranks each write a file such as rank3.pt, where the files do not record it"},
                 {.name = "wait",
                  .type = ParamType::duration,
                  .help = "how long a save that is under way may take to finish",
                  .fallback = "0s"},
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
      .metrics = {{.name = "step", .help = "the training step that it holds; of an array, the lowest"},
                  {.name = "saved_steps", .help = "for `resumes_from`: the same, or each task's, as in 0:120,1:140"},
                  {.name = "digest", .help = "the hash of its manifest"},
                  {.name = "path", .help = "the checkpoint that was judged"},
                  {.name = "format", .help = "torch.save, distributed or safetensors"},
                  {.name = "filesystem", .help = "the type of file system that it lies on"},
                  {.name = "files", .help = "files in it"},
                  {.name = "bytes", .unit = "B", .help = "their size"},
                  {.name = "seconds", .unit = "s", .better = Better::lower, .help = "how long it took"}},
      .tested_against = "real files from PyTorch, Transformers, Lightning, DeepSpeed and megatron-core",
      .next = follow<verify>,
      .check = check,
      .programs = [](const Params&) { return Names{"python3"}; },
  };
}

}  // namespace migrate::steps
