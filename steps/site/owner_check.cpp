#include "steps/site/owner_check.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/files.hpp"
#include "base/text.hpp"
#include "steps/common/as_owner.hpp"
#include "steps/common/sections.hpp"
#include "steps/site/owner.sh.hpp"
#include "steps/slurm/log_pattern.hpp"

namespace migrate::steps::site {
namespace {

using namespace slurm;
using Use = NeededPath::Use;

// Lower ones are the system's, and each distribution numbers them in its own way.
constexpr std::int64_t kFirstOrdinaryId = 1000;

std::string parent_of(const std::string& path) { return normal_path(path, ".."); }

std::vector<NeededPath> paths_of(const MovedJob& job) {
  const JobRecord& before = job.before;
  const JobRecord& after = job.after;
  const bool is_own_script = !after.script.empty();
  std::vector<NeededPath> paths{{after.workdir, is_own_script ? before.workdir : "", Use::workdir}};
  // Slurm makes no folder for a log. The job's own script may, for srun's.
  for (const auto& log :
       log_files({.name = after.name, .owner = after.owner, .components = after.components, .workdir = after.workdir},
                 {})
           .all)
    if (!contains(parent_of(log), "*") && !log.starts_with("/dev/")) paths.push_back({parent_of(log), "", Use::logs});
  const auto add = [&](const Names& now, const Names& then) {
    for (std::size_t index = 0; index < now.size(); ++index)
      paths.push_back(
          {normal_path(after.workdir, now[index]), is_own_script ? normal_path(before.workdir, then.at(index)) : ""});
  };
  add(after.paths, before.paths);
  add(after.search_path, before.search_path);
  for (std::size_t index = 0; index < after.images.size(); ++index)
    if (const auto file = image_file(after.images[index]))
      paths.push_back({normal_path(after.workdir, *file),
                       image_file(before.images.at(index)) ? normal_path(before.workdir, before.images[index]) : ""});
  return paths;
}

struct HostView {
  Names user;                                 // the fields of its passwd line; empty when it is absent
  std::string holder_of_uid;                  // who has the owner's old uid
  std::map<std::string, std::string> groups;  // name to gid
  Names gids;                                 // the user's
  Names verdicts;                             // on the home, and then on each path
};

Result<HostView> read_view(const CommandResult& result, std::size_t path_count) {
  const auto sections = Sections::read(result, "the survey of users");
  if (!sections) return sections.error();
  std::map<std::string, std::string_view> text;
  for (const auto& [name, tool] : Variables{{"user", "getent"},
                                            {"uid", "getent"},
                                            {"groups", "getent"},
                                            {"membership", "id"},
                                            {"paths", "the test of paths"}}) {
    if (name == "membership" && text["user"].empty()) continue;
    const auto output = sections->output(name, tool);
    if (!output) return output.error();
    text[name] = trim(*output);
  }
  HostView view{.holder_of_uid = std::string(text["uid"].substr(0, text["uid"].find(':')))};
  if (!text["user"].empty())
    for (const auto field : split(text["user"], ':')) view.user.emplace_back(field);
  for (const auto line : split_lines(text["groups"]))
    view.groups.emplace(line.substr(0, line.find(':')), line.substr(line.find(':') + 1));
  for (const auto gid : split_words(text["membership"])) view.gids.emplace_back(gid);
  for (const auto verdict : split_words(text["paths"])) view.verdicts.emplace_back(verdict);
  constexpr std::size_t kPasswdFields = 7;
  if (view.verdicts.size() != path_count + 1 || (!view.user.empty() && view.user.size() != kPasswdFields))
    return Error{"the survey of users is cut off"};
  return view;
}

class OwnerJudge {
 public:
  OwnerJudge(const OwnerNeeds& needs, const std::string& host, HostView view, Absences& absences)
      : needs_(needs), owner_(needs.owner), host_(host), view_(std::move(view)), absences_(absences) {}

  // In the order in which the commands must run.
  void judge() {
    if (!needs_.is_renamed) std::ranges::for_each(owner_.groups, [&](const Group& group) { judge_group(group); });
    judge_user();
    if (!needs_.is_renamed) std::ranges::for_each(owner_.groups, [&](const Group& group) { judge_membership(group); });
    judge_paths();
  }

 private:
  void require(bool present, Absence absence) {
    absence.hosts = {host_};
    absences_.require(present, std::move(absence));
  }

  bool is_system_group(const Group& group) const {
    return &group != &owner_.groups.front() && parse_integer(group.gid).value_or(0) < kFirstOrdinaryId;
  }

  void judge_group(const Group& group) {
    if (is_system_group(group)) return;
    const auto here = view_.groups.find(group.name);
    const auto holder =
        std::ranges::find_if(view_.groups, [&](const auto& entry) { return entry.second == group.gid; });
    if (here == view_.groups.end() && holder != view_.groups.end())
      return require(
          false, {group.name,
                  fmt::format("group {} is absent, and its gid {} is that of {}", group.name, group.gid, holder->first),
                  "Copied files would belong to that group. Give it another gid.", false});
    if (here == view_.groups.end())
      return require(false, {group.name, fmt::format("group {} is absent", group.name),
                             quoted({"groupadd", "--gid", group.gid, group.name})});
    require(here->second == group.gid,
            {group.name, fmt::format("group {} has gid {}, not {}", group.name, here->second, group.gid),
             quoted({"groupmod", "--gid", group.gid, group.name})});
  }

  void judge_user() {
    const std::string& name = owner_.name;
    if (needs_.is_renamed && view_.user.empty())
      return require(false, {"", fmt::format("user {} is absent", name), quoted({"useradd", "--create-home", name})});
    if (!needs_.is_renamed && !view_.holder_of_uid.empty() && (view_.user.empty() || view_.user[2] != owner_.uid))
      return require(
          false,
          {name, fmt::format("uid {} is {}'s here, not {}'s", owner_.uid, view_.holder_of_uid, name),
           "Copied files would belong to that user. Give them another uid, or name another owner in `mapping.users`.",
           false});
    const std::string primary = owner_.groups.empty() ? owner_.uid : owner_.groups.front().gid;
    require(!view_.user.empty(), {"", fmt::format("user {} is absent", name),
                                  quoted({"useradd", "--uid", owner_.uid, "--gid", primary, "--home-dir", owner_.home,
                                          "--create-home", "--shell", owner_.shell, name})});
    if (view_.user.empty()) return;
    require(needs_.is_renamed || view_.user[2] == owner_.uid,
            {name, fmt::format("user {} has uid {}, not {}", name, view_.user[2], owner_.uid),
             quoted({"usermod", "--uid", owner_.uid, name})});
    const std::string& home = view_.user[5];
    require(view_.verdicts.front() == "usable",
            {home,
             fmt::format("{}'s home {} is {}", name, home,
                         view_.verdicts.front() == "absent" ? "absent" : "not theirs to write"),
             quoted({"install", "-d", "-o", name, "-g", view_.user[3], "-m", "700", home})});
  }

  void judge_membership(const Group& group) {
    const auto here = view_.groups.find(group.name);
    const bool is_primary = &group == &owner_.groups.front();
    if ((is_primary && view_.user.empty()) || (is_system_group(group) && here == view_.groups.end())) return;
    require(has(view_.gids, here == view_.groups.end() ? group.gid : here->second),
            {group.name, fmt::format("user {} is not in group {}", owner_.name, group.name),
             quoted({"usermod", "--append", "--groups", group.name, owner_.name}), true,
             is_system_group(group) ? Severity::warning : Severity::error});
  }

  Absence absence_of(const NeededPath& needed) const {
    const auto& path = needed.path;
    const char* what = needed.use == Use::workdir ? "the job's folder "
                       : needed.use == Use::logs  ? "the folder for logs "
                                                  : "";
    Absence absence{path, fmt::format("{}{} is absent, or hidden from {}", what, path, owner_.name)};
    if (needed.before.empty() && needed.use == Use::named) {
      absence.remedy = "Put it there, or correct its path.";
      absence.is_command = false;
    } else if (needed.before.empty()) {
      absence.remedy = quoted({"install", "-d", "-o", owner_.name, path});
    } else if (split(needed.before, '/').back() == split(path, '/').back()) {
      absence.remedy = fmt::format("mkdir -p {0} && rsync -as \"$OLD\":{1} {0}", shell_quote(parent_of(path)),
                                   shell_quote(needed.before));
    } else {
      absence.remedy =
          fmt::format("mkdir -p {0} && rsync -as \"$OLD\":{1}/ {0}", shell_quote(path), shell_quote(needed.before));
    }
    return absence;
  }

  void judge_paths() {
    Names to_be_copied;
    for (std::size_t index = 0; index < needs_.paths.size(); ++index) {
      const NeededPath& needed = needs_.paths[index];
      const std::string& verdict = view_.verdicts[index + 1];
      if (std::ranges::any_of(to_be_copied, [&](const std::string& folder) { return is_within(needed.path, folder); }))
        continue;
      if (verdict == "absent" && !needed.before.empty()) to_be_copied.push_back(needed.path);
      if (verdict == "absent") {
        require(false, absence_of(needed));
      } else {
        require(verdict == "usable", {needed.path,
                                      fmt::format("{} may not {} {}", owner_.name,
                                                  needed.use == Use::logs ? "write in" : "read", needed.path),
                                      "Give it the owner, group and mode that it has on the old cluster.", false});
      }
    }
  }

  const OwnerNeeds& needs_;
  const Owner& owner_;
  const std::string& host_;
  HostView view_;
  Absences& absences_;
};

}  // namespace

std::optional<std::string> image_file(const std::string& image) {
  const bool is_file =
      image.starts_with('/') || image.starts_with('.') || image.ends_with(".sif") || image.ends_with(".sqsh");
  return is_file && !contains(image, "://") ? std::optional(image) : std::nullopt;
}

std::vector<OwnerNeeds> needs_of(const Relocation& relocation) {
  std::vector<OwnerNeeds> all;
  for (const auto& job : relocation.jobs) {
    Owner owner = job.after.owner;
    auto needs = std::ranges::find(all, owner.name, [](const OwnerNeeds& one) { return one.owner.name; });
    owner.home = relocation.mapping.rewritten(owner.home);
    if (needs == all.end()) needs = all.insert(all.end(), {owner, owner.name != job.before.owner.name});
    for (auto& needed : paths_of(job)) {
      const auto is_same = [&](const NeededPath& known) {
        return known.path == needed.path && (known.use == Use::logs) == (needed.use == Use::logs);
      };
      if (!relocation.mapping.is_copied(needed.path) && std::ranges::none_of(needs->paths, is_same))
        needs->paths.push_back(std::move(needed));
    }
  }
  // A folder comes before what it holds.
  for (auto& needs : all) std::ranges::stable_sort(needs.paths, {}, &NeededPath::path);
  return all;
}

Command owner_command(const OwnerNeeds& needs, const std::string& host) {
  Words groups;
  for (const auto& group : needs.owner.groups) append(groups, {group.name, group.gid});
  Words paths;
  for (const auto& needed : needs.paths) append(paths, {needed.use == Use::logs ? "-w" : "-r", needed.path});
  return {.key = "owner",
          .host = host,
          .script = sectioned_with_owner(embedded::steps_site_owner_sh),
          .env = {{"OWNER", needs.owner.name},
                  {"OWNER_UID", needs.owner.uid},
                  {"GROUP_KEYS", quoted(groups)},
                  {"PATHS", quoted(paths)}},
          .timeout = std::chrono::minutes(5)};
}

std::optional<Error> judge_owner(const OwnerNeeds& needs, const std::string& host, const CommandResult& result,
                                 Absences& absences) {
  auto view = read_view(result, needs.paths.size());
  if (!view) return view.error();
  OwnerJudge(needs, host, std::move(*view), absences).judge();
  return std::nullopt;
}

}  // namespace migrate::steps::site
