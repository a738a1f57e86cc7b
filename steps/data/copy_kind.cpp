#include <fmt/core.h>

#include <algorithm>

#include "base/lists.hpp"
#include "base/pattern.hpp"
#include "base/shell_words.hpp"
#include "base/text.hpp"
#include "steps/common/tool.hpp"
#include "steps/data/copy/request.hpp"
#include "steps/data/copy/verdict.hpp"
#include "steps/data/manifest.hpp"
#include "steps/data/target_folder.sh.hpp"

namespace migrate::steps {
namespace {

using data::Accounts;
using data::is_bucket;
using data::tool_of;

constexpr std::int64_t kMostStreams = 128;

Accounts find_accounts(Procedure& procedure) {
  const Params& params = procedure.params();
  if (!params.flag("as_owner") && !params.flag("keep_owners")) return {};
  const auto ask = [&](const char* key, const Words& words, const std::string& remedy) {
    return std::string(trim(procedure.run_tool(key, Effect::read, words, remedy)));
  };
  const std::string login =
      ask("printenv", {"printenv", "SUDO_USER"},
          fmt::format("`{}` needs `sudo: true` on the step.", params.flag("as_owner") ? "as_owner" : "keep_owners"));
  Accounts accounts{.login = login, .writer = "root"};
  if (!params.flag("keep_owners")) {
    accounts.reader =
        ask("owner", {"stat", "--format=%U", params.text("from")}, "Check the path, and that it is mounted.");
    const Value& mapped = params.value("users")[accounts.reader];
    accounts.writer = params.has("user") ? params.text("user") : mapped.is_null() ? accounts.reader : mapped.text();
  }
  // They become words of rsync's two commands.
  static const Pattern plain_name(R"(\A[\w][\w.@-]*\z)");
  for (const std::string& name : {login, params.flag("keep_owners") ? login : accounts.reader, accounts.writer}) {
    if (name == "UNKNOWN" || !plain_name.found_in(name))
      procedure.fail(fmt::format("{} cannot be copied as '{}'", params.text("from"), name),
                     "Its owner needs an account whose name has only letters, digits and _.@-");
  }
  return accounts;
}

// Runs target_folder.sh on the first target. The movers go there by another way, and must find what this has left.
Result<std::string> on_target_folder(Procedure& procedure, const Accounts& accounts, const std::string& action,
                                     const Words& more = {}) {
  const Params& params = procedure.params();
  Words words{"sh",
              "-c",
              std::string(embedded::steps_data_target_folder_sh),
              "sh",
              action,
              params.text("to"),
              data::mark_of(procedure.context())};
  append(words, more);
  const auto& result =
      procedure.run(tool_command(action + "-target", Effect::idempotent, data::as_user(accounts.writer, words),
                                 params.has("target") ? params.hosts("target").front()->name : ""));
  const auto output = sole_output(result, "sh");
  return output ? Result<std::string>(std::string(trim(*output))) : output;
}

std::string remedy_at_target(const Accounts& accounts) {
  return fmt::format("Let {} write to `to` on the target.", accounts.writer.empty() ? "this account" : accounts.writer);
}

// Gives the folder's inode and time of birth.
std::string open_target(Procedure& procedure, const Accounts& accounts) {
  constexpr std::string_view kSealed = "sealed ";
  constexpr std::string_view kOpened = "opened ";
  const Words privacy = tool_of(procedure.params()) == "rsync" ? Words{"private"} : Words{};
  const std::string answer =
      procedure.need(on_target_folder(procedure, accounts, "open", privacy), remedy_at_target(accounts));
  const std::string place = data::place_of_copy(procedure.context());
  if (answer.starts_with(kSealed))
    procedure.fail(
        fmt::format("{} is in use there, and is left as it is: a copy could destroy newer checkpoints", place),
        fmt::format("To copy it anew, roll back the phase that resumed its job. If no job's work is in "
                    "it, run rmdir {} there.",
                    printable(shell_quote(answer.substr(kSealed.size())))));
  if (!answer.starts_with(kOpened)) procedure.fail(fmt::format("{} could not be opened", place), "Run the step again.");
  return answer.substr(kOpened.size());
}

// Without a report the pass may still be running, or the source's mode is not known. The next pass closes it then.
void close_target(Procedure& procedure, const Accounts& accounts, const Result<Value>& report) {
  if (!report) return;
  if (!(*report)["refusal"].is_null()) {
    const auto answer = on_target_folder(procedure, accounts, "discard");
    if (answer && *answer == "discarded") return;
  }
  const Value& root = (*report)["root"];
  const auto answer =
      on_target_folder(procedure, accounts, "close",
                       {root["mode"].text(), root["owner"].text(), root["group"].text(), root["modified"].text()});
  if (answer && *answer == "closed") return;
  procedure.report(
      Severity::error,
      answer ? fmt::format("{} could not be closed", data::place_of_copy(procedure.context())) : answer.error().message,
      remedy_at_target(accounts));
}

void require_hosts(Procedure& procedure) {
  const Params& params = procedure.params();
  for (const char* name : {"target", "movers"}) {
    if (params.has(name) && params.hosts(name).empty())
      procedure.fail(fmt::format("`{}` selects no host", name), "Name others, or `migrate include` them.");
  }
  if (params.has("address") && params.hosts("target").size() > 1)
    procedure.fail("`address` names one host, and `target` selects several", "Leave one of the two ways out.");
}

void copy(Procedure& procedure) {
  require_hosts(procedure);
  const bool to_a_folder = !is_bucket(procedure.params().text("to"));
  const Accounts accounts = find_accounts(procedure);
  const std::string folder = to_a_folder ? open_target(procedure, accounts) : "";
  const CommandResult& pass = procedure.run(data::pass_command(procedure.context(), accounts, folder));
  const Result<Value> report = data::read_pass_report(pass);
  if (to_a_folder) close_target(procedure, accounts, report);
  const std::string remedy = pass.exit_code == kNotFound ? fmt::format("Install python3 (3.8 or later) on {}.",
                                                                       data::lead_of(procedure.context()))
                                                         : "Running the step again goes on where it stopped.";
  data::judge_pass(procedure, procedure.need(report, remedy));
}

std::optional<Error> check_ends(const Params& params) {
  static const Pattern bucket(R"(\As3://[\w][\w.-]*(/|\z))");
  for (const char* name : {"from", "to"}) {
    const std::string& place = params.text(name);
    if (!bucket.found_in(place) && (!place.starts_with('/') || place.find_first_not_of("/.") == std::string::npos))
      return Error{fmt::format("'{}' must be the absolute path of a folder other than /, or s3://BUCKET/PATH", name)};
    if (has(split(place, '/'), std::string_view("..")) && is_bucket(place))
      return Error{fmt::format("'{}' cannot hold ..", name)};
  }
  const bool has_bucket = is_bucket(params.text("from")) || is_bucket(params.text("to"));
  if (!has_bucket && !params.has("target"))
    return Error{"parameter 'target' is required: the hosts that receive the folder"};
  if (is_bucket(params.text("to")) && params.has("target")) return Error{"a bucket in 'to' needs no 'target'"};
  if (!has_bucket && params.text("tool") == "rclone" && !params.has("remote")) return Error{"rclone needs 'remote'"};
  if (params.text("address").starts_with('-') || params.text("remote").starts_with('-'))
    return Error{"'address' and 'remote' cannot begin with -"};
  if (params.has("records") && !params.text("records").starts_with('/')) return Error{"'records' must be absolute"};
  return std::nullopt;
}

std::optional<Error> check_accounts(const Params& params) {
  for (const char* name : {"as_owner", "keep_owners"}) {
    if (params.flag(name) && tool_of(params) != "rsync") return Error{fmt::format("'{}' goes only with rsync", name)};
  }
  for (const char* map : {"users", "groups"}) {
    for (const auto& [name, renamed] : params.value(map).entries()) {
      if ((name + renamed.text()).find_first_of(",:") != std::string::npos)
        return Error{fmt::format("'{}' maps names or numbers, and '{}: {}' is neither", map, name, renamed.text())};
    }
  }
  return std::nullopt;
}

std::optional<Error> check_movers(const Params& params) {
  if (params.integer("streams") < 1 || params.integer("streams") > kMostStreams)
    return Error{fmt::format("'streams' must be from 1 to {}", kMostStreams)};
  if (params.text("movers_by") == "slurm" && !params.has("movers")) return Error{"'movers_by: slurm' needs 'movers'"};
  if (params.duration("mover_timeout") < std::chrono::seconds(2)) return Error{"'mover_timeout' must be at least 2s"};
  for (const char* name : {"ssh", "mover_ssh"}) {
    if (params.has(name) && shell_words(params.text(name), Hash::is_text).value_or(Words{}).empty())
      return Error{fmt::format("'{}' must be a command, with its quotes closed", name)};
  }
  if (!params.has("bandwidth")) return std::nullopt;
  if (params.number("bandwidth") <= 0) return Error{"'bandwidth' must be above 0; leave it out for no cap"};
  if (std::ranges::any_of(params.list("options"), [](const auto& option) { return option.starts_with("--bwlimit"); }))
    return Error{"'bandwidth' caps all streams together and --bwlimit each one; give only one of them"};
  return std::nullopt;
}

std::optional<Error> check_options(const Params& params) {
  for (const std::string& option : params.list("options")) {
    if (option.starts_with("--remove-s") && (data::is_final(params) || params.text("extra") == "delete"))
      return Error{fmt::format("{} empties the source, so it cannot go with a final pass or 'extra: delete'", option)};
    if (option.starts_with("--del") && !option.starts_with("--delay") && params.text("extra") == "keep")
      return Error{fmt::format("{} contradicts 'extra: keep'", option)};
  }
  return std::nullopt;
}

std::optional<Error> check(const Params& params) {
  for (const auto part : {check_options, check_ends, check_accounts, check_movers, data::check_threads}) {
    if (auto error = part(params)) return error;
  }
  return std::nullopt;
}

Words programs(const Params& params) {
  if (is_bucket(params.text("from")) && params.has("target")) return {};
  Words needed{"python3"};
  if (!params.has("movers") || is_bucket(params.text("from"))) needed.push_back(tool_of(params));
  if (params.text("movers_by") == "slurm") needed.emplace_back("srun");
  return needed;
}

Words programs_at(const Params& params, std::string_view parameter) {
  // Behind an rclone remote, the target only holds the files.
  if (parameter == "target" && tool_of(params) == "rclone" && !is_bucket(params.text("from"))) return {};
  return {tool_of(params), "python3"};
}

std::vector<ParamSpec> parameters() {
  using enum ParamType;
  return {
      {.name = "from", .help = "the folder on the step's host, or s3://BUCKET/PATH", .required = true},
      {.name = "target", .type = hosts, .help = "the hosts that receive it, which share `to`"},
      {.name = "to", .help = "the folder there, or s3://BUCKET/PATH", .required = true},
      {.name = "pass",
       .help = "bulk: while the source still changes; final: both ends must then agree",
       .fallback = "final",
       .choices = {"bulk", "final"}},
      {.name = "compare",
       .help = "contents: SHA-256 of every file; sizes: names and sizes only",
       .fallback = "contents",
       .choices = {"contents", "sizes"}},
      {.name = "reread", .type = flag, .help = "rely on no earlier pass", .fallback = false},
      {.name = "exclude", .type = list, .help = "rsync's patterns for what is neither copied, compared nor deleted"},
      {.name = "leave_out", .help = "more such patterns, as JSON: `others` of checkpoint.latest"},
      {.name = "extra",
       .help = "what to do about files that only the target has",
       .fallback = "refuse",
       .choices = {"refuse", "keep", "delete"}},
      {.name = "check_extra",
       .type = flag,
       .help = "bulk: fail on such files, and on broken links, where the final pass would",
       .fallback = false},
      {.name = "check_space", .type = flag, .help = "stop once the copy is known not to fit", .fallback = true},
      {.name = "movers", .type = hosts, .help = "the hosts that share the work, each with `from` mounted"},
      {.name = "streams", .type = integer, .help = "copies at once on each mover", .fallback = 1},
      {.name = "bandwidth", .type = number, .help = "a cap on all streams together", .unit = "Gb/s"},
      {.name = "movers_by", .help = "how the step's host starts them", .fallback = "ssh", .choices = {"ssh", "slurm"}},
      {.name = "mover_ssh", .help = "the remote shell for that, where it is not `ssh`"},
      {.name = "slurm_options", .type = list, .help = "more options for srun, such as --partition=transfer"},
      {.name = "mover_timeout", .type = duration, .help = "silence after which a mover is dead", .fallback = "2m"},
      {.name = "tool",
       .help = "the copying tool; rclone for a bucket",
       .fallback = "rsync",
       .choices = {"rsync", "rclone"}},
      {.name = "address", .help = "rsync: [USER@]HOST by which the source reaches the target; else the inventory's"},
      {.name = "ssh", .help = "rsync: its remote shell", .fallback = "ssh -o BatchMode=yes"},
      {.name = "as_owner",
       .type = flag,
       .help = "rsync 3.2 or later, under sudo: read and write as the account that owns `from`",
       .fallback = false},
      {.name = "keep_owners",
       .type = flag,
       .help = "rsync, under sudo: read and write as root, so that each file keeps its owner; wins over as_owner",
       .fallback = false},
      {.name = "user", .help = "as_owner: the account that owns the copy, where it is another"},
      {.name = "users", .type = map, .help = "owners, by name or number, that are another on the target"},
      {.name = "groups", .type = map, .help = "the same for groups"},
      {.name = "metadata",
       .help = "what to do when an owner, mode, time, ACL, attribute or hard link is not kept",
       .fallback = "warn",
       .choices = {"warn", "require"}},
      {.name = "remote", .help = "rclone: a remote, configured on the movers, that reaches the target or the bucket"},
      {.name = "endpoint", .help = "a bucket's server, where it is not Amazon's"},
      {.name = "region", .help = "a bucket's region"},
      {.name = "provider", .help = "rclone's name for the server's maker, such as Minio or Ceph"},
      {.name = "options", .type = list, .help = "more options for the tool, such as --compress"},
      {.name = "records", .help = "where the hosts keep hashes and manifests; else ~/.local/state/migrate/copies"},
      {.name = "progress_file", .help = "a file on the source that gets a line for each percent, for tail -f"},
      data::threads_param()};
}

std::vector<MetricSpec> metrics() {
  return {{.name = "seconds", .unit = "s", .better = Better::lower, .help = "how long the pass took"},
          {.name = "sent_files", .help = "files that it sent"},
          {.name = "sent_bytes", .unit = "B", .help = "their size"},
          {.name = "egress_bytes", .unit = "B", .help = "what left the source for them, without SSH's and TCP's own"},
          {.name = "rate", .unit = "B/s", .better = Better::higher, .help = "sent_bytes over seconds"},
          {.name = "read_bytes", .unit = "B", .help = "the size of the files that it hashed"},
          {.name = "unchanged_files", .help = "files for which it relied on an earlier pass"},
          {.name = "lost_metadata", .better = Better::lower, .help = "owners, modes and the like that were not kept"},
          {.name = "change_rate", .unit = "B/s", .help = "how fast the source changes"},
          {.name = "forecast", .unit = "s", .better = Better::lower, .help = "for a final pass that begins at once"},
          {.name = "files", .help = "final pass: files that agree at both ends"},
          {.name = "bytes", .unit = "B", .help = "final pass: their size"},
          {.name = "digest", .help = "final pass: SHA-256 of the source's manifest"},
          {.name = "target_digest", .help = "final pass: the same of those files at the target"},
          {.name = "manifest", .help = "final pass: HOST:PATH where it is kept"}};
}

}  // namespace

Kind data_copy_kind() {
  return {
      .name = "data.copy",
      .summary = "Copies a folder or a bucket on as many hosts as there are, resumably, and proves both ends equal",
      .effect = Effect::idempotent,
      .params = parameters(),
      .metrics = metrics(),
      .tested_against = "real rsync over SSH, Slurm 22.05, and rclone with MinIO",
      .next = follow<copy>,
      .check = check,
      .programs = programs,
      .programs_at = programs_at,
  };
}

}  // namespace migrate::steps
