#include <fmt/core.h>

#include <algorithm>

#include "base/json.hpp"
#include "base/lists.hpp"
#include "base/pattern.hpp"
#include "base/text.hpp"
#include "steps/common/host_names.hpp"
#include "steps/common/sections.hpp"
#include "steps/data/copy.sh.hpp"
#include "steps/data/manifest.hpp"
#include "steps/data/target_folder.sh.hpp"

namespace migrate::steps {
namespace {

constexpr int kSourceFilesVanished = 24;           // rsync's exit code
constexpr std::size_t kMostResentBytes = 100'000;  // of names; one environment variable holds 128 KiB

const Host& target_of(const Params& params) { return *params.hosts("target").front(); }
bool is_final(const Params& params) { return params.text("pass") == "final"; }
bool checks_early(const Params& params) { return params.flag("check_extra") && !is_final(params); }
bool uses_rsync(const Params& params) { return params.text("tool") == "rsync"; }

std::string login_of(const Params& params) {
  if (params.has("address")) return params.text("address");
  const Host& target = target_of(params);
  std::string address = address_of(target);
  if (contains(address, ":")) address = "[" + address + "]";
  const auto user = ssh_setting(target, "user");
  return user ? *user + "@" + address : address;
}

// The accounts of a copy `as_owner`. Neither end touches a file as root, unless root owns the folder.
struct Accounts {
  std::string login;  // has the SSH key, which root and the owner may lack
  std::string reader;
  std::string writer;
};

Words as_user(const std::string& user, const Words& command) {
  Words words{"sudo", "-n", "-H", "-u", user, "--"};
  append(words, command);
  return words;
}

std::optional<Accounts> find_accounts(Procedure& procedure) {
  const Params& params = procedure.params();
  if (!params.flag("as_owner")) return std::nullopt;
  const std::string login(trim(procedure.run_tool("login", Effect::read, {"printenv", "SUDO_USER"},
                                                  "`as_owner` needs `sudo: true` on the step.")));
  const std::string owner(trim(procedure.run_tool("owner", Effect::read, {"stat", "--format=%U", params.text("from")},
                                                  "Check the path, and that it is mounted.")));
  const Value& mapped = params.value("users")[owner];
  Accounts accounts{login, owner, params.has("user") ? params.text("user") : mapped.is_null() ? owner : mapped.text()};
  // They become words of rsync's two commands.
  static const Pattern plain_name(R"(\A[\w][\w.@-]*\z)");
  for (const std::string& name : {accounts.login, accounts.reader, accounts.writer}) {
    if (name == "UNKNOWN" || !plain_name.found_in(name))
      procedure.fail(fmt::format("{} cannot be copied as '{}'", params.text("from"), name),
                     "Its owner needs an account whose name has only letters, digits and _.@-");
  }
  return accounts;
}

Words rsync_words(const Params& params, const std::optional<Accounts>& accounts, bool resend) {
  std::string ssh = accounts ? join(as_user(accounts->login, {params.text("ssh")}), " ") : params.text("ssh");
  const auto port = parse_integer(ssh_setting(target_of(params), "port").value_or(""));
  if (port && !params.has("address")) ssh += fmt::format(" -p {}", *port);
  Words words{"rsync",
              "--archive",
              "--protect-args",
              "--partial-dir=.migrate-partial",
              "--info=progress2",
              "--no-inc-recursive",
              "--rsh=" + ssh};
  if (accounts) {
    append(words, {"--copy-as=" + accounts->reader, "--rsync-path=" + join(as_user(accounts->writer, {"rsync"}), " ")});
  }
  if (resend) append(words, {"--ignore-times", "--files-from=-"});
  if (!resend && params.text("extra") == "delete") words.emplace_back("--delete");
  return words;
}

Words rclone_words(const Params& params, bool resend) {
  Words words{"rclone",
              !resend && params.text("extra") == "delete" ? "sync" : "copy",
              "--stats=10s",
              "--stats-one-line",
              "--stats-log-level=NOTICE",
              "--log-file=/dev/stdout"};
  if (resend) append(words, {"--ignore-times", "--files-from-raw=-"});
  return words;
}

// With `resend`, only those files, whatever their sizes and times. False once it has reported a failure.
bool run_copying_tool(Procedure& procedure, const std::optional<Accounts>& accounts, const Words& resend) {
  const Params& params = procedure.params();
  const auto& tool = params.text("tool");
  Words words =
      tool == "rsync" ? rsync_words(params, accounts, !resend.empty()) : rclone_words(params, !resend.empty());
  for (const auto& option : params.list("options")) words.push_back(option);
  words.push_back(params.text("from") + "/");
  words.push_back(fmt::format("{}:{}/", tool == "rsync" ? login_of(params) : params.text("remote"), params.text("to")));
  const auto& result = procedure.run(
      {.key = "copy",
       .effect = Effect::idempotent,
       .script = sectioned(embedded::steps_data_copy_sh),
       .env = {
           {"WORDS", quoted(words)}, {"RESEND", join(resend, " ")}, {"PROGRESS_FILE", params.text("progress_file")}}});
  const auto output = sole_output(result, tool);
  if (output) return true;
  const auto sections = Sections::read(result, tool);
  const auto* copy = sections ? sections->find("copy") : nullptr;
  if (copy != nullptr && tool == "rsync" && copy->exit_code == kSourceFilesVanished && !is_final(params)) {
    procedure.report(Severity::note, "some files vanished during the copy, as they do under a running job");
    return true;
  }
  std::string detail;
  // rsync's last line only names its exit code; the first says what happened.
  if (copy != nullptr && split_lines(trim(copy->err)).size() > 1)
    detail = fmt::format(" ({})", excerpt_of(split_lines(trim(copy->err)).front()));
  static const Pattern percent(R"((\d+%))");
  if (const auto progress = percent.search_all(result.out); !progress.empty())
    detail += fmt::format("; it had reached {}", progress.back()[1]);
  procedure.report(Severity::error, output.error().message + detail,
                   fmt::format("{} must reach {} without a prompt. Running the step again goes on where it stopped.",
                               procedure.host(), target_of(params).name));
  return false;
}

constexpr std::string_view kNewFolder = "new";
constexpr std::string_view kSealed = "sealed ";

// `action` is one of target_folder.sh's. "prepare" gives the folder's mode and group, kNewFolder, or kSealed
// and the mark's path.
std::string on_target_folder(Procedure& procedure, const std::optional<Accounts>& accounts, const std::string& action,
                             const std::string& access = "") {
  const Params& params = procedure.params();
  const Words words{"sh",  "-c", std::string(embedded::steps_data_target_folder_sh), "sh", action, params.text("to"),
                    access};
  const auto remedy = fmt::format("Let {} write to `to` on the target.", accounts ? accounts->writer : "this account");
  return std::string(
      trim(procedure.run_tool(action + "-folder", Effect::idempotent,
                              accounts ? as_user(accounts->writer, words) : words, remedy, target_of(params).name)));
}

void transfer(Procedure& procedure, const std::optional<Accounts>& accounts, const std::string& access) {
  const Time begun = procedure.now();
  const bool has_copied = run_copying_tool(procedure, accounts, {});
  if (has_copied) procedure.measure("seconds", seconds_in(procedure.now() - begun));
  if (access == kNewFolder && !has_copied) on_target_folder(procedure, accounts, "discard");
  if (access != kNewFolder && uses_rsync(procedure.params())) on_target_folder(procedure, accounts, "restore", access);
  procedure.stop_if_failed();
}

// Empty for a file.
std::string_view link_of(const data::Entry& entry) {
  const auto colon = entry.hash.find(':');
  return colon == std::string::npos ? std::string_view() : std::string_view(entry.hash).substr(colon + 1);
}

bool dangles(const data::Entry& entry) { return entry.hash.starts_with("dangling:"); }

struct Comparison {
  data::Manifest source;
  Words differing;  // or absent
  Words extra;
  Words broken_links;  // that lead somewhere only at the source
};

Comparison compare(Procedure& procedure) {
  const Params& params = procedure.params();
  const bool hash = is_final(params) && params.text("compare") == "contents";
  auto share = data::share_of(0, 1, params);
  if (!is_final(params)) share.emplace_back("CHANGING", "1");
  if (uses_rsync(params)) share.emplace_back("RSYNC_OPTIONS", to_json(Value::list_of(params.list("options"))));
  auto far = data::manifest_command(params.text("to"), hash, share);
  far.host = target_of(params).name;
  share.emplace_back("SENDING", "1");
  const auto results = procedure.run_all({data::manifest_command(params.text("from"), hash, share), far});
  Comparison comparison{.source = data::read_manifest(procedure, *results[0], procedure.host())};
  auto copy = data::read_manifest(procedure, *results[1], far.host);
  for (const auto& [name, entry] : comparison.source) {
    const auto copied = copy.extract(name);
    if (!copied.empty() && !link_of(entry).empty() && link_of(entry) == link_of(copied.mapped())) {
      if (dangles(copied.mapped()) && !dangles(entry))
        comparison.broken_links.push_back(fmt::format("{} -> {}", name, link_of(entry)));
    } else if (copied.empty() || copied.mapped() != entry) {
      comparison.differing.push_back(name);
    }
  }
  for (const auto& [name, entry] : copy) comparison.extra.push_back(name);
  return comparison;
}

std::string place_of_copy(const Params& params) {
  return fmt::format("{}:{}", target_of(params).name, params.text("to"));
}

void refuse_extra_files(Procedure& procedure, const Words& extra) {
  if (extra.empty()) return;
  procedure.fail(fmt::format("{} holds {} that the source does not: {}", place_of_copy(procedure.params()),
                             count_of(extra.size(), "file"), first_few(extra)),
                 "A job could resume from them. Remove them, or set `extra` to delete or keep.");
}

void refuse_broken_links(Procedure& procedure, const Words& links) {
  if (links.empty()) return;
  procedure.fail(fmt::format("{} holds {} to what only the source has: {}", place_of_copy(procedure.params()),
                             count_of(links.size(), "link"), first_few(links)),
                 "Copy what they lead to first. Or add to `options` --copy-unsafe-links, which sends that in their "
                 "place, or an --exclude for them.");
}

void prove_equal(Procedure& procedure, const std::optional<Accounts>& accounts) {
  const Params& params = procedure.params();
  auto comparison = compare(procedure);
  if (!comparison.differing.empty() && join(comparison.differing, " ").size() < kMostResentBytes) {
    procedure.report(Severity::warning,
                     fmt::format("sent again, because the copy differed: {}", first_few(comparison.differing)),
                     "If nothing was writing to them, suspect the storage or memory at either end.");
    run_copying_tool(procedure, accounts, comparison.differing);
    procedure.stop_if_failed();
    comparison = compare(procedure);
  }
  if (comparison.source.empty())
    procedure.fail(fmt::format("{} holds no files", params.text("from")), "Check the path, and that it is mounted.");
  if (!comparison.differing.empty())
    procedure.fail(fmt::format("the copy at {} differs from the source in {}: {}", place_of_copy(params),
                               count_of(comparison.differing.size(), "file"), first_few(comparison.differing)),
                   "Stop whatever writes at either end, check the storage, and run the step again.");
  if (params.text("extra") != "keep") refuse_extra_files(procedure, comparison.extra);
  refuse_broken_links(procedure, comparison.broken_links);
  procedure.measure("files", static_cast<double>(comparison.source.size()));
  procedure.measure("bytes", static_cast<double>(data::bytes_in(comparison.source)));
  procedure.measure("digest", data::digest_of(comparison.source));
}

void copy(Procedure& procedure) {
  const Params& params = procedure.params();
  if (params.hosts("target").size() != 1)
    procedure.fail("`target` must select exactly one host", "Name the host that receives the files.");
  const std::optional<Accounts> accounts = find_accounts(procedure);
  // An unmounted source would otherwise empty the copy.
  const auto first = procedure.run_tool("find", Effect::read,
                                        {"find", params.text("from") + "/", "!", "-type", "d", "-print", "-quit"},
                                        "`from` must be a folder that this account can read.");
  if (first.empty() && (is_final(params) || params.text("extra") == "delete"))
    procedure.fail(fmt::format("{} holds no files", params.text("from")), "Check the path, and that it is mounted.");
  const std::string access = on_target_folder(procedure, accounts, "prepare");
  if (access.starts_with(kSealed))
    procedure.fail(fmt::format("{} is in use there, and is left as it is: a copy could destroy newer checkpoints",
                               place_of_copy(params)),
                   fmt::format("To copy it anew, roll back the phase that resumed its job. If no job's work is in "
                               "it, run rmdir {} there.",
                               printable(shell_quote(access.substr(kSealed.size())))));
  static const Pattern prepared(R"(\A(new|\d+ \d+)\z)");
  if (!prepared.found_in(access))
    procedure.fail(fmt::format("the mode of {} could not be read", place_of_copy(params)), "Run the step again.");
  if (checks_early(params) && params.text("extra") == "refuse" && access != kNewFolder)
    refuse_extra_files(procedure, compare(procedure).extra);
  transfer(procedure, accounts, access);
  if (checks_early(params)) refuse_broken_links(procedure, compare(procedure).broken_links);
  if (is_final(params)) prove_equal(procedure, accounts);
}

std::optional<Error> check(const Params& params) {
  for (const char* name : {"from", "to"})
    if (!params.text(name).starts_with('/') || params.text(name).find_first_not_of("/.") == std::string::npos)
      return Error{fmt::format("'{}' must be the absolute path of a folder other than /", name)};
  if (params.text("tool") == "rclone" && !params.has("remote")) return Error{"rclone needs 'remote'"};
  if (params.text("tool") == "rclone" && params.flag("as_owner")) return Error{"'as_owner' goes only with rsync"};
  if (params.text("address").starts_with('-') || params.text("remote").starts_with('-'))
    return Error{"'address' and 'remote' cannot begin with -"};
  return data::check_threads(params);
}

Words programs(const Params& params) {
  return is_final(params) || checks_early(params) ? Words{params.text("tool"), "python3"} : Words{params.text("tool")};
}

Words target_programs(const Params& params, std::string_view /*parameter*/) {
  Words needed = programs(params);
  std::erase(needed, "rclone");  // unlike rsync, it runs only at the source
  return needed;
}

}  // namespace

Kind data_copy_kind() {
  return {
      .name = "data.copy",
      .summary = "Copies a folder from this host straight to another, resumably, and compares manifests of both ends",
      .effect = Effect::idempotent,
      .params =
          {{.name = "from", .help = "the folder on the step's host", .required = true},
           {.name = "target", .type = ParamType::hosts, .help = "the host that receives it", .required = true},
           {.name = "to", .help = "the folder there", .required = true},
           {.name = "pass",
            .help = "bulk: while the source still changes, with no comparison; final: both ends must then agree",
            .fallback = "final",
            .choices = {"bulk", "final"}},
           {.name = "compare",
            .help = "contents: SHA-256 of every file; sizes: names and sizes only",
            .fallback = "contents",
            .choices = {"contents", "sizes"}},
           {.name = "extra",
            .help = "what to do about files that only the target has",
            .fallback = "refuse",
            .choices = {"refuse", "keep", "delete"}},
           {.name = "check_extra",
            .type = ParamType::flag,
            .help = "bulk: fail on such files, and on broken links, where the final pass would",
            .fallback = false},
           {.name = "tool", .help = "the copying tool", .fallback = "rsync", .choices = {"rsync", "rclone"}},
           {.name = "address",
            .help = "rsync: [USER@]HOST by which the source reaches the target; else the inventory's"},
           {.name = "ssh", .help = "rsync: its remote shell", .fallback = "ssh -o BatchMode=yes"},
           {.name = "as_owner",
            .type = ParamType::flag,
            .help = "rsync 3.2 or later, under sudo: read and write as the account that owns `from`",
            .fallback = false},
           {.name = "user", .help = "as_owner: the account that owns the copy, where it is another"},
           {.name = "users", .type = ParamType::map, .help = "as_owner: owners that have another name on the target"},
           {.name = "remote", .help = "rclone: the remote, configured on the source, that reaches the target's files"},
           {.name = "options", .type = ParamType::list, .help = "more options for the tool, such as --bwlimit=2G"},
           {.name = "progress_file", .help = "a file on the source that gets a line for each percent, for tail -f"},
           data::threads_param()},
      .metrics = {{.name = "seconds", .unit = "s", .better = Better::lower, .help = "how long the tool ran"},
                  {.name = "files", .help = "final pass: files that agree at both ends"},
                  {.name = "bytes", .unit = "B", .help = "final pass: their size"},
                  {.name = "digest", .help = "final pass: SHA-256 of the manifest"}},
      .tested_against = "real rsync over SSH, and real rclone with its local backend",
      .next = follow<copy>,
      .check = check,
      .programs = programs,
      .programs_at = target_programs,
  };
}

}  // namespace migrate::steps
