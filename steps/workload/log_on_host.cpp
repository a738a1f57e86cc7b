#include "steps/workload/log_on_host.hpp"

#include <fmt/core.h>

#include "base/json.hpp"
#include "base/text.hpp"
#include "steps/checkpoint/host_program.hpp"
#include "steps/common/as_owner.sh.hpp"
#include "steps/scheduler/scheduler.hpp"
#include "steps/workload/excerpt.py.hpp"
#include "steps/workload/excerpt.sh.hpp"
#include "steps/workload/log_files.py.hpp"

namespace migrate::steps::training {
namespace {

Command reading_files(const LogPlace& place, Value request) {
  // The program goes in on stdin, because the job's owner cannot read our spool.
  static const std::string script =
      fmt::format("{}\n{}\nrun_as_log_owner <<'END_OF_PROGRAM'\n{}END_OF_PROGRAM\n", embedded::steps_common_as_owner_sh,
                  embedded::steps_workload_excerpt_sh,
                  checkpoint::bundled_reader({{"excerpt", embedded::steps_workload_excerpt_py},
                                              {"log_files", embedded::steps_workload_log_files_py}}));
  request.set("paths", Value::list_of(place.paths));
  Variables env{{"LOG_REQUEST", to_json(request)}, {"LOG_OWNER", place.user}};
  append(env, checkpoint::paths_to_read(place.paths, checkpoint::Reach::paths_alone));
  return {.script = script, .env = std::move(env)};
}

Result<Value> ask_host(Procedure& procedure, const LogPlace& place, const Value& request) {
  auto own = scheduler_of(procedure.params()).own_log(procedure.params(), place.paths, request);
  Command command = own ? std::move(*own) : reading_files(place, request);
  command.key = "log";
  command.host = place.host;
  command.max_output = std::uint64_t{64} << 20;
  const CommandResult& result = procedure.run(std::move(command));
  if (const auto trouble = trouble_with(result, "python3"))
    return Error{fmt::format("cannot read {}: {}", printable(first_few(place.paths)), *trouble)};
  auto answer = parse_json(result.out);
  if (!answer || !(*answer)["files"].is_list())
    return Error{fmt::format("the excerpt of {} is cut off", printable(first_few(place.paths)))};
  return answer;
}

Result<LogExcerpt> ask_for_excerpt(Procedure& procedure, const LogPlace& place, const LogReader& reader,
                                   Value request) {
  if (reader.custom) request.set("pattern", reader.custom->pattern.expression());
  const auto answer = ask_host(procedure, place, request);
  if (!answer) return answer.error();
  return LogExcerpt{(*answer)["files"].texts(), (*answer)["text"].text()};
}

}  // namespace

Result<LogMark> mark_log(Procedure& procedure, const LogPlace& place) {
  const auto answer = ask_host(procedure, place, Value::Map{{"want", "mark"}});
  if (!answer) return answer.error();
  return LogMark{(*answer)["text"].text()};
}

Result<LogExcerpt> excerpt_since(Procedure& procedure, const LogPlace& place, const LogMark& mark,
                                 const LogReader& reader) {
  return ask_for_excerpt(procedure, place, reader, Value::Map{{"want", "since"}, {"mark", mark.text}});
}

Result<LogExcerpt> excerpt_of_end(Procedure& procedure, const LogPlace& place, const LogReader& reader) {
  return ask_for_excerpt(procedure, place, reader, Value::Map{{"want", "end"}});
}

Result<TrainingLog> read_log_since(Procedure& procedure, const LogPlace& place, const LogMark& mark,
                                   const LogReader& reader) {
  const auto excerpt = excerpt_since(procedure, place, mark, reader);
  if (!excerpt) return excerpt.error();
  return read_training_log(excerpt->text, reader);
}

std::string why_no_steps(const LogPlace& place, const LogExcerpt& excerpt) {
  if (excerpt.files.empty()) return fmt::format("there is no log at {}", printable(first_few(place.paths)));
  return fmt::format("the job has logged no training step in {}", printable(first_few(excerpt.files)));
}

}  // namespace migrate::steps::training
