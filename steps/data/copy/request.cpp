#include "steps/data/copy/request.hpp"

#include <fmt/core.h>

#include "base/json.hpp"
#include "base/sha256.hpp"
#include "base/shell_words.hpp"
#include "base/text.hpp"
#include "steps/checkpoint/bundle.py.hpp"
#include "steps/checkpoint/host_program.hpp"
#include "steps/common/host_names.hpp"
#include "steps/data/copy/backlog.py.hpp"
#include "steps/data/copy/crew.py.hpp"
#include "steps/data/copy/delivery.py.hpp"
#include "steps/data/copy/ends.py.hpp"
#include "steps/data/copy/entries.py.hpp"
#include "steps/data/copy/far_folder.py.hpp"
#include "steps/data/copy/fidelity.py.hpp"
#include "steps/data/copy/folder.py.hpp"
#include "steps/data/copy/frames.py.hpp"
#include "steps/data/copy/job.py.hpp"
#include "steps/data/copy/lead.py.hpp"
#include "steps/data/copy/ledger.py.hpp"
#include "steps/data/copy/messages.py.hpp"
#include "steps/data/copy/mover.py.hpp"
#include "steps/data/copy/progress.py.hpp"
#include "steps/data/copy/rclone.py.hpp"
#include "steps/data/copy/records.py.hpp"
#include "steps/data/copy/rsync.py.hpp"
#include "steps/data/copy/schedule.py.hpp"
#include "steps/data/copy/second_look.py.hpp"
#include "steps/data/copy/selection.py.hpp"
#include "steps/data/copy/side.py.hpp"
#include "steps/data/copy/store.py.hpp"
#include "steps/data/copy/survey.py.hpp"
#include "steps/data/copy/tool.py.hpp"
#include "steps/data/copy/traits.py.hpp"

namespace migrate::steps::data {
namespace {

constexpr std::uint64_t kLongestReport = 256 << 10;

const std::string& program() {
  using namespace embedded;
  static const std::string script = checkpoint::bundled({
      {"bundle", steps_checkpoint_bundle_py},
      {"job", steps_data_copy_job_py},
      {"entries", steps_data_copy_entries_py},
      {"selection", steps_data_copy_selection_py},
      {"messages", steps_data_copy_messages_py},
      {"frames", steps_data_copy_frames_py},
      {"side", steps_data_copy_side_py},
      {"traits", steps_data_copy_traits_py},
      {"folder", steps_data_copy_folder_py},
      {"far_folder", steps_data_copy_far_folder_py},
      {"tool", steps_data_copy_tool_py},
      {"rsync", steps_data_copy_rsync_py},
      {"rclone", steps_data_copy_rclone_py},
      {"store", steps_data_copy_store_py},
      {"ends", steps_data_copy_ends_py},
      {"records", steps_data_copy_records_py},
      {"second_look", steps_data_copy_second_look_py},
      {"survey", steps_data_copy_survey_py},
      {"fidelity", steps_data_copy_fidelity_py},
      {"delivery", steps_data_copy_delivery_py},
      {"mover", steps_data_copy_mover_py},
      {"crew", steps_data_copy_crew_py},
      {"backlog", steps_data_copy_backlog_py},
      {"ledger", steps_data_copy_ledger_py},
      {"progress", steps_data_copy_progress_py},
      {"schedule", steps_data_copy_schedule_py},
      {"lead", steps_data_copy_lead_py},
  });
  return script;
}

std::string tidy(const std::string& place) { return place.substr(0, place.find_last_not_of('/') + 1); }

// Of both ends, and of something that tells this copy from another between the same paths.
std::string short_digest(const Params& params, const std::string& distinction) {
  return sha256(join({tidy(params.text("from")), tidy(params.text("to")), distinction}, "\n")).substr(0, 16);
}

Words ssh_to(const Host& host, const std::string& ssh, bool with_port) {
  Words words = shell_words(ssh, Hash::is_text).value_or(Words{});
  const auto port = parse_integer(ssh_setting(host, "port").value_or(""));
  if (port && with_port) append(words, {"-p", std::to_string(*port)});
  return words;
}

Value describe_target(const Params& params, const Host& host) {
  std::string address = address_of(host);
  if (contains(address, ":")) address = "[" + address + "]";
  if (const auto user = ssh_setting(host, "user")) address = *user + "@" + address;
  return Value::List{host.name, params.has("address") ? params.text("address") : address,
                     Value::list_of(ssh_to(host, params.text("ssh"), !params.has("address")))};
}

Words shell_on_mover(const Context& context, const Accounts& accounts, const Host& host) {
  const Params& params = context.params;
  if (params.text("movers_by") == "slurm") {
    Words words{"srun",
                "--nodes=1",
                "--ntasks=1",
                "--job-name=migrate-copy",
                "--chdir=/",
                "--quiet",
                "--nodelist=" + slurm_name_of(host)};
    append(words, params.list("slurm_options"));
    words.emplace_back("sh");
    return words;
  }
  if (host.name == lead_of(context) || host.name == kLocalHost || text_variable(host, "ansible_connection") == "local")
    return {"sh"};
  Words words = ssh_to(host, params.text(params.has("mover_ssh") ? "mover_ssh" : "ssh"), true);
  if (const auto user = ssh_setting(host, "user")) append(words, {"-l", *user});
  words.push_back(address_of(host));
  append(words, accounts.login.empty() ? Words{"sh"} : as_user("root", {"sh"}));
  return as_user(accounts.login, words);
}

Value::List describe_movers(const Context& context, const Accounts& accounts) {
  const Params& params = context.params;
  const bool targets_move = !params.has("movers") && is_bucket(params.text("from"));
  Value::List movers;
  for (const Host* host : params.hosts(targets_move ? "target" : "movers")) {
    movers.emplace_back(Value::List{host->name, Value::list_of(shell_on_mover(context, accounts, *host)),
                                    params.text("movers_by") == "slurm"});
  }
  if (movers.empty()) movers.emplace_back(Value::List{lead_of(context), Value::list_of({"sh"}), false});
  return movers;
}

Value::Map as_texts(const Value& map) {
  Value::Map texts;
  for (const auto& [name, value] : map.entries()) texts.emplace_back(name, value.text());
  return texts;
}

Words excludes_of(const Params& params) {
  Words patterns = params.list("exclude");
  if (const auto more = parse_json(params.text("leave_out"))) append(patterns, more->texts());
  return patterns;
}

}  // namespace

bool is_bucket(std::string_view place) { return place.starts_with("s3://"); }
bool is_final(const Params& params) { return params.text("pass") == "final"; }
bool checks_early(const Params& params) { return params.flag("check_extra") && !is_final(params); }

std::string tool_of(const Params& params) {
  return is_bucket(params.text("from")) || is_bucket(params.text("to")) ? "rclone" : params.text("tool");
}

std::string lead_of(const Context& context) {
  const HostList& targets = context.params.hosts("target");
  return (is_bucket(context.params.text("from")) && !targets.empty() ? targets : context.hosts).front()->name;
}

std::string mark_of(const Context& context) {
  return is_bucket(context.params.text("to")) ? "" : ".migrate-copy-" + short_digest(context.params, lead_of(context));
}

Words as_user(const std::string& user, const Words& command) {
  Words words = user.empty() ? Words{} : Words{"sudo", "-n", "-H", "-u", user, "--"};
  append(words, command);
  return words;
}

// The fields are those of Job in job.py.
Command pass_command(const Context& context, const Accounts& accounts, const std::string& target_folder) {
  const Params& params = context.params;
  Value::List targets;
  if (tool_of(params) == "rsync") {
    for (const Host* host : params.hosts("target")) targets.push_back(describe_target(params, *host));
  }
  Value::Map store;
  for (const char* setting : {"endpoint", "region", "provider"}) {
    if (params.has(setting)) store.emplace_back(setting, params.text(setting));
  }
  const Value job = Value::Map{{"identity", short_digest(params, target_folder + params.text("endpoint"))},
                               {"source", tidy(params.text("from"))},
                               {"destination", tidy(params.text("to"))},
                               {"mark", mark_of(context)},
                               {"movers", describe_movers(context, accounts)},
                               {"targets", targets},
                               {"streams", params.integer("streams")},
                               {"threads", params.integer("threads")},
                               {"patience", seconds_in(params.duration("mover_timeout"))},
                               {"bandwidth", params.number("bandwidth") * 1e9 / 8},
                               {"tool", tool_of(params)},
                               {"remote", params.text("remote")},
                               {"store", store},
                               {"options", Value::list_of(params.list("options"))},
                               {"excludes", Value::list_of(excludes_of(params))},
                               {"is_final", is_final(params)},
                               {"hashes", params.text("compare") == "contents"},
                               {"reuses_hashes", !params.flag("reread")},
                               {"extra", params.text("extra")},
                               {"looks_first", checks_early(params) && params.text("extra") == "refuse"},
                               {"checks_space", params.flag("check_space")},
                               {"login", accounts.login},
                               {"reader", accounts.reader},
                               {"writer", accounts.writer},
                               {"users", as_texts(params.value("users"))},
                               {"groups", as_texts(params.value("groups"))},
                               {"records", params.text("records")},
                               {"progress_file", params.text("progress_file")}};
  return {.key = "pass",
          .host = lead_of(context),
          .effect = Effect::idempotent,
          .script = program(),
          .env = {{"COPY", to_json(job)}},
          .max_output = kLongestReport};
}

}  // namespace migrate::steps::data
