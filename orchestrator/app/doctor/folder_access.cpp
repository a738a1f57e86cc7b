#include "orchestrator/app/doctor/folder_access.hpp"

#include <fmt/core.h>
#include <grp.h>
#include <pwd.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "base/files.hpp"
#include "base/text.hpp"

namespace migrate::app {
namespace {

namespace fs = std::filesystem;

struct Account {
  std::string login;
  uid_t uid = 0;
  std::vector<gid_t> groups;
};

// Nothing for a person who has no way to log in here, such as one who only signs from a shared account.
std::optional<Account> account_of(const std::string& login) {
  const passwd* entry = getpwnam(login.c_str());
  if (entry == nullptr || has(Names{"nologin", "false"}, file_name(entry->pw_shell))) return std::nullopt;
  Account account{login, entry->pw_uid};
  const gid_t primary = entry->pw_gid;
  int count = 0;
  while (getgrouplist(login.c_str(), primary, account.groups.data(), &count) < 0) {
    account.groups.resize(static_cast<std::size_t>(count));
  }
  return account;
}

std::vector<Account> accounts_of(const Runbook& runbook) {
  std::vector<Account> accounts;
  for (const Person& person : runbook.people) {
    if (std::ranges::find(accounts, person.login, &Account::login) != accounts.end()) continue;
    if (auto account = account_of(person.login)) accounts.push_back(std::move(*account));
  }
  return accounts;
}

struct Need {
  fs::path path;
  mode_t access = 0;  // R_OK, W_OK and X_OK
};

// What does not exist yet will be made like its folder.
bool is_met(const Need& need, const Account& account) {
  struct stat file{};
  if (account.uid == 0 || stat(need.path.c_str(), &file) != 0) return true;
  if (getxattr(need.path.c_str(), "system.posix_acl_access", nullptr, 0) > 0) return true;
  const unsigned shift = file.st_uid == account.uid ? 6 : has(account.groups, file.st_gid) ? 3 : 0;
  return ((file.st_mode >> shift) & need.access) == need.access;
}

// From the root down, so that the first unmet one is the cause.
std::vector<Need> needs_of(const Workspace& workspace, const fs::path& folder) {
  std::vector<Need> needs;
  fs::path above;
  for (const fs::path& part : folder.parent_path()) needs.push_back({above /= part, X_OK});
  const fs::path state = MigrationFolder{folder, workspace.folder().rehearsal}.state_folder();
  const mode_t to_make_state = path_exists(state) ? 0 : W_OK;
  needs.push_back({folder, X_OK | to_make_state});
  needs.push_back({folder / "migration.yaml", R_OK});
  for (const std::string& name : names_in_folder(folder)) {
    if (name.ends_with(".yaml") || name.ends_with(".ini")) needs.push_back({folder / name, R_OK});
  }
  needs.push_back({state, W_OK | X_OK});
  for (const char* name : {"state.db", "state.db-journal", "lock"}) needs.push_back({state / name, R_OK | W_OK});
  return needs;
}

// One that they are all in, and for choice the one that the folder has.
std::string group_for(const std::vector<Account>& accounts, const fs::path& folder) {
  struct stat status{};
  std::vector<gid_t> candidates;
  if (stat(folder.c_str(), &status) == 0) candidates.push_back(status.st_gid);
  for (const Account& account : accounts) append(candidates, account.groups);
  for (const gid_t candidate : candidates) {
    const auto is_member = [&](const Account& account) { return account.uid == 0 || has(account.groups, candidate); };
    const group* entry = std::ranges::all_of(accounts, is_member) ? getgrgid(candidate) : nullptr;
    if (entry != nullptr) return shell_quote(entry->gr_name);
  }
  return "GROUP";
}

Obstacle obstacle_for(const Need& need, const Names& logins, const fs::path& folder, const std::string& group) {
  const char* verb = (need.access & W_OK) != 0 ? "write" : (need.access & R_OK) != 0 ? "read" : "enter";
  const std::string problem =
      fmt::format("{} cannot {} {}, and so cannot run, approve or abort", join(logins, ", "), verb, need.path.string());
  if (!need.path.string().starts_with(folder.string())) {
    return {Exit::failed,
            problem + "\nMove the migration to a folder that the whole team can reach.",
            {advice::command("ls -ld " + shell_quote(need.path.string()))}};
  }
  return {Exit::failed,
          problem + "\nGive the folder to a group that the whole team is in.",
          {advice::command(fmt::format("chgrp -R {0} {1} && chmod -R g+rwX {1} && chmod g+s {1}", group,
                                       shell_quote(folder.string())))}};
}

}  // namespace

std::vector<Obstacle> folder_obstacles(const Workspace& workspace) {
  const fs::path folder = workspace.fleet_options({}).folder;
  const std::vector<Account> accounts = accounts_of(workspace.plan().runbook());
  const std::vector<Need> needs = needs_of(workspace, folder);
  std::map<std::size_t, Names> logins_by_need;
  for (const Account& account : accounts) {
    const auto unmet = std::ranges::find_if(needs, [&](const Need& need) { return !is_met(need, account); });
    if (unmet != needs.end()) logins_by_need[static_cast<std::size_t>(unmet - needs.begin())].push_back(account.login);
  }
  std::vector<Obstacle> obstacles;
  obstacles.reserve(logins_by_need.size());
  for (const auto& [need, logins] : logins_by_need) {
    obstacles.push_back(obstacle_for(needs[need], logins, folder, group_for(accounts, folder)));
  }
  return obstacles;
}

Names hosts_with_hidden_spools(const Workspace& workspace, const Names& hosts) {
  Names hidden;
  if (accounts_of(workspace.plan().runbook()).size() < 2) return hidden;
  for (const std::string& name : hosts) {
    const Value& variables = workspace.plan().inventory().find(name)->vars;
    const std::string spool = variables["migrate_spool"].text();
    const bool one_account = !variables["ansible_user"].is_null() || !variables["ansible_ssh_user"].is_null();
    if (!spool.empty() && !spool.starts_with('/') && !one_account) hidden.push_back(name);
  }
  return hidden;
}

}  // namespace migrate::app
