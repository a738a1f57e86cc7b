#include "orchestrator/discovery/drafts/jobs.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/files.hpp"
#include "base/shell_words.hpp"
#include "base/text.hpp"
#include "steps/slurm/job_trainer.hpp"

namespace migrate::discovery {
namespace {

using namespace steps::trainers;

// For a trainer that no profile knows: the options by which people commonly name the checkpoints' folder.
Profile any_loop() {
  return {.name = std::string(kCustomLoop),
          .commands = {"."},
          .checkpoint = {.folder_flags = {"--checkpoints", "--checkpoint-dir", "--checkpoint_dir", "--ckpt-dir",
                                          "--ckpt_dir", "--save-dir", "--save_dir"}}};
}

// A URL may hold a password, and `from` reads % as the start of a pattern.
bool is_usable(const std::string& folder) {
  return folder.starts_with('/') && !contains(folder, "://") && !contains(folder, "%") && is_utf8(folder);
}

std::optional<Recognised> trainer_of(const Job& job, const std::vector<Profile>& profiles) {
  steps::slurm::JobDescription description;
  description.record.script = job.script;
  description.record.workdir = job.listed.workdir;
  description.record.arguments = shell_words(job.listed.command, Hash::is_text).value_or(Names());
  auto told = steps::slurm::trainer_of(description, profiles);
  if (!told) told = steps::slurm::trainer_of(description, {any_loop()});
  if (!told) return told;
  told->folder = is_usable(told->folder.value_or("")) ? std::optional(normal_path("/", *told->folder)) : std::nullopt;
  return told->folder || told->trainer != kCustomLoop ? told : std::nullopt;
}

// An entry's name and owner are patterns.
std::string literally(std::string_view text) {
  std::string pattern;
  for (const char character : text) {
    if (contains("*?[\\", std::string(1, character))) pattern += '\\';
    pattern += character;
  }
  return yaml_text(pattern);
}

std::string rule_for(const steps::slurm::Job& job) {
  const bool can_be_named =
      !job.name.empty() && is_utf8(job.name + " " + job.user) && !contains(job.name + job.user, std::string(1, '\0'));
  if (!can_be_named) return "id: " + yaml_text(job.id);
  return fmt::format("name: {}, owner: {}", literally(job.name), literally(job.user));
}

std::string label_of(const std::vector<const Job*>& namesakes) {
  const steps::slurm::Job& job = namesakes.front()->listed;
  const std::string name = excerpt_of(job.name, 60);
  if (namesakes.size() > 1) return fmt::format("{} jobs ({}) of {}", namesakes.size(), name, job.user);
  return fmt::format("job {} ({}) of {}", job.whole_id(), name, job.user);
}

}  // namespace

Names add_jobs(Draft& site, const Facts& facts) {
  site.add(
      "\n# The running jobs that move. They are looked for again on the day. `job_defaults` lists all that an entry "
      "may set.");
  if (!facts.cloud.slurm) {
    site.to_decide("the jobs, which could not be listed: " + facts.cloud.slurm.error().message, "jobs: []");
    return {};
  }
  if (!facts.cloud.has_sudo)
    site.odd("without sudo, other users' batch scripts cannot be read, and Slurm may hide their jobs");
  std::map<std::string, std::vector<const Job*>> by_rule;
  Names interactive;
  for (const Job& job : facts.jobs) {
    job.listed.is_batch ? by_rule[rule_for(job.listed)].push_back(&job) : interactive.push_back(label_of({&job}));
  }
  if (!interactive.empty()) site.odd("interactive, so they cannot move: " + join(abridged(interactive, 5), ", "));
  if (by_rule.empty()) {
    site.to_decide("the jobs, since no batch job runs now", "jobs: []");
    return {};
  }
  site.guessed("all that run now. Give `stays: true` to those that are not to move", "jobs:");
  const auto profiles = all_profiles(Value());
  Names folders;
  for (const auto& [rule, namesakes] : by_rule) {
    const std::string label = label_of(namesakes);
    const auto told = trainer_of(*namesakes.front(), *profiles);
    const std::string entry = "  - {" + rule + (told ? ", trainer: " + yaml_text(told->trainer) : "");
    // An entry with a folder of its own may pick only one job.
    if (!told || !told->folder || namesakes.size() > 1) {
      site.to_decide(fmt::format("{}`from` of {}, unless preflight can tell from the processes",
                                 told ? "" : "`trainer` and ", label),
                     entry + "}");
      continue;
    }
    folders.push_back(*told->folder);
    site.guessed(fmt::format("the trainer and folder of {}, from its batch script", label),
                 fmt::format("{}, from: {}}}", entry, yaml_text(*told->folder)));
  }
  return folders;
}

}  // namespace migrate::discovery
