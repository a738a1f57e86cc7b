#include "orchestrator/app/discover.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "base/files.hpp"
#include "base/pattern.hpp"
#include "base/source.hpp"
#include "base/text.hpp"
#include "orchestrator/app/load.hpp"
#include "orchestrator/app/migration_folder.hpp"
#include "orchestrator/app/unpack.hpp"
#include "orchestrator/remote/visits.hpp"
#include "runbooks/load/load.hpp"

namespace migrate::app {
namespace {

namespace fs = std::filesystem;
using namespace discovery;

constexpr std::string_view kDraftsFolder = "discovered";
constexpr std::string_view kSampleName = "gpu-colo";

std::string text_of(const fs::path& path) {
  const auto source = read_source(path.string());
  return source ? (*source)->text : "";
}

std::map<std::string, std::string> profiles_in(const fs::path& folder) {
  std::map<std::string, std::string> profiles;
  for (const std::string& name : names_in_folder((folder / "profiles").string()))
    profiles["profiles/" + name] = text_of(folder / "profiles" / name);
  return profiles;
}

// Hosts file their claims under it, so the sample's name gives way to the folder's, and any other stays.
std::string name_for(const std::string& folder, const std::string& present) {
  static const Pattern fit(R"(\A\w[\w.-]{0,63}\z)");
  if (!present.empty() && (present != kSampleName || path_exists(MigrationFolder{folder}.store_path()))) return present;
  const std::string name = file_name(normal_path("/", absolute_path(folder)));
  return fit.found_in(name) ? name : std::string(kSampleName);
}

std::vector<Answer> ask_over_ssh(const std::vector<Question>& questions, const SshOptions& options) {
  std::vector<remote::Visit> visits;
  visits.reserve(questions.size());
  for (const Question& question : questions) visits.push_back({question.host, question.script, question.time_limit});
  std::vector<Answer> answers;
  for (auto& printed : remote::visit_hosts(visits, options)) {
    answers.push_back(
        printed ? Answer(std::move(*printed))
                : Silence{printed.error().reason, printed.error().kind == remote::LinkFailure::Kind::new_key});
  }
  return answers;
}

void require_logins(const Facts& facts, const SshOptions& options) {
  std::vector<Obstacle> obstacles;
  for (const Node* login : {&facts.cloud.login, &facts.colo.login}) {
    if (login->machine) continue;
    const std::string& user = login->host.vars["ansible_user"].text();
    obstacles.push_back({Exit::failed,
                         fmt::format("{}: {}\nIt must let you in over SSH without a prompt. Nothing was written.",
                                     login->host.name, login->machine.error().reason),
                         {advice::command(fmt::format(
                             "ssh {}{}{} true", options.config.empty() ? "" : "-F " + shell_quote(options.config) + " ",
                             user.empty() ? "" : user + "@", login->host.name))}});
  }
  if (!obstacles.empty()) throw Failure(obstacles);
}

// "discovered", then "discovered-2".
fs::path unused_folder(const fs::path& within) {
  fs::path folder = within / kDraftsFolder;
  std::error_code unreadable;  // writing will report it
  for (int number = 2; fs::exists(fs::symlink_status(folder, unreadable)); ++number)
    folder = within / fmt::format("{}-{}", kDraftsFolder, number);
  return folder.lexically_normal();
}

// Whether replacing the file could lose anything: it is neither a sample, nor still among the earlier drafts.
bool holds_work(const fs::path& folder, const std::string& name) {
  if (!path_exists((folder / name).string())) return false;
  const std::string text = text_of(folder / name);
  const auto is_its_sample = [&](const ShippedFile& file) {
    return file.path == fmt::format("{}/{}", kSampleName, name) && file.text == text;
  };
  const auto has_its_draft = [&](const std::string& entry) {
    return entry.starts_with(kDraftsFolder) && !text.empty() && text_of(folder / entry / name) == text;
  };
  return std::ranges::none_of(shipped_files(), is_its_sample) &&
         std::ranges::none_of(names_in_folder(folder.string()), has_its_draft);
}

}  // namespace

Discovered discover(const DiscoveryRequest& request) {
  const fs::path folder = request.folder;
  // Files that are half filled in must not stop a draft, so only their absence is an error.
  if (!path_exists((folder / "migration.yaml").string())) load_files(request.folder);
  Diagnostics ignored;
  const auto source = read_source((folder / "migration.yaml").string());
  const auto migration = source ? load::load_runbook(*source, ignored) : std::nullopt;
  SshOptions options = migration ? migration->runbook.ssh : SshOptions();
  if (!request.ssh_config.empty()) options.config = absolute_path(request.ssh_config);

  Discovered found;
  found.facts = survey_site(request.cloud, request.colo, [&](const std::vector<Question>& questions) {
    request.on_asking(questions);
    return ask_over_ssh(questions, options);
  });
  require_logins(found.facts, options);
  found.drafts = draft_files(found.facts, {.name = name_for(request.folder, migration ? migration->runbook.name : ""),
                                           .ssh_config = options.config,
                                           .runbook = source ? (*source)->text : "",
                                           .profiles = profiles_in(folder)});
  std::vector<ShippedFile> files;
  for (const Draft& draft : found.drafts) {
    files.push_back({draft.name(), draft.text()});
    if (holds_work(folder, draft.name())) found.edited.push_back(draft.name());
  }
  found.folder = unused_folder(folder).string();
  if (const auto written = write_new_files(files, found.folder); !written)
    throw Failure(Exit::usage, written.error().message, advice::command("ls -ld " + shell_quote(request.folder)));
  return found;
}

}  // namespace migrate::app
