#include "steps/scheduler/lost_steps.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"

namespace migrate::steps {
namespace {

Result<std::int64_t> steps_lost(const Result<std::int64_t>& last_step, const checkpoint::Complete& saved) {
  if (!last_step) return last_step;
  if (!saved.step) return Error{"the checkpoint names no step"};
  return std::max<std::int64_t>(*last_step - *saved.step, 0);
}

std::string describe_loss(const Result<std::int64_t>& lost, const checkpoint::Complete& saved) {
  return fmt::format("{} since {}, which is {} old",
                     lost ? count_of(static_cast<std::size_t>(*lost), "step")
                          : fmt::format("an unknown number of steps ({})", lost.error().message),
                     saved.path, format_duration(saved.age));
}

}  // namespace

Result<std::int64_t> last_logged_step(Procedure& procedure, const training::LogPlace& place,
                                      const training::LogReader& reader) {
  const auto end = training::excerpt_of_end(procedure, place, reader);
  if (!end) return end.error();
  const auto log = training::read_training_log(end->text, reader);
  if (log.steps.empty() || log.epochs)
    return Error{fmt::format("{} numbers no step", printable(first_few(place.paths)))};
  return log.steps.back().number;
}

Result<std::int64_t> report_lost_steps(Procedure& procedure, const std::string& label, SaveAt at,
                                       const Result<std::int64_t>& last_step, const checkpoint::Complete& saved) {
  auto lost = steps_lost(last_step, saved);
  procedure.report(at == SaveAt::newest ? Severity::warning : Severity::note,
                   fmt::format("{} is suspended. The move costs it {}", label, describe_loss(lost, saved)));
  return lost;
}

void require_accepted_loss(Procedure& procedure, const std::string& label, checkpoint::Watch& watch,
                           const training::LogPlace& place, const training::LogReader& reader) {
  const auto sighting = watch.latest_complete();
  if (!sighting.complete)
    procedure.fail(fmt::format("{} has no complete checkpoint, and is left running: {}", label, sighting.lack),
                   "Check that `checkpoint` matches what the job writes, or wait for a save with `save: periodic`.");
  const auto lost = steps_lost(last_logged_step(procedure, place, reader), *sighting.complete);
  const auto& accepted = procedure.params().text("accept_lost_steps");
  if (const auto most = parse_integer(accepted); accepted == "any" || (lost && most && *lost <= *most)) return;
  procedure.fail(fmt::format("{} would lose {}, and is left running", label, describe_loss(lost, *sighting.complete)),
                 fmt::format("If {} accepts that, set `accept_lost_steps` to a number that covers it, or to `any`. Or "
                             "wait for the next save with `save: periodic`.",
                             place.user.empty() ? "its owner" : place.user));
}

ParamSpec accept_lost_steps_param() {
  return {.name = "accept_lost_steps", .help = "for `save: newest`: how many steps its owner agrees to lose, or `any`"};
}

std::optional<Error> check_accepted_loss(const Params& params) {
  const auto& accepted = params.text("accept_lost_steps");
  if (!params.has("accept_lost_steps") || accepted == "any" || parse_integer(accepted).value_or(-1) >= 0)
    return std::nullopt;
  return Error{"'accept_lost_steps' must be a number of steps, or 'any'"};
}

}  // namespace migrate::steps
