#include "steps/checkpoint/watch.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/lists.hpp"
#include "base/text.hpp"
#include "steps/checkpoint/host_program.hpp"

namespace migrate::steps::checkpoint {
namespace {

using trainers::Picks;

// A file server's clock may run ahead of the host's. A date beyond this is wrong, and must not hide every new save.
constexpr FileTime kClockSkew = std::chrono::nanoseconds(std::chrono::hours(1)).count();

std::vector<const Candidate*> asked_for(const Survey& survey, std::vector<const Candidate*> order) {
  if (!survey.named.empty()) return {survey.find(survey.named)};
  return order;
}

}  // namespace

Watch::Watch(Procedure& procedure, std::string path, const trainers::Profile& profile)
    : procedure_(procedure),
      path_(std::move(path)),
      layout_(profile.checkpoint),
      saves_unasked_(!profile.signal),
      reader_(procedure, layout_.keys) {
  // The key and `newest` are the first release's, so that an attempt which it began goes on from its own listing.
  Command command = survey_command(path_, layout_);
  command.key = "list";
  const Value report = read_report(procedure_, procedure_.run(std::move(command)));
  first_ = read_survey(report);
  latest_before_ = parse_integer(report["newest"].text()).value_or(0);
  for (const Candidate* candidate : asked_for(first_, first_.by_date()))
    if (candidate->newest - kClockSkew <= first_.now) latest_before_ = std::max(latest_before_, candidate->newest);
}

std::optional<std::string> Watch::hazard() const {
  if (layout_.picks != Picks::highest_number || first_.candidates.empty()) return std::nullopt;
  const Candidate& highest = first_.candidates.front();
  const Candidate& newest = *first_.by_date().front();
  if (highest.newest >= newest.oldest || (layout_.skips_incomplete && !highest.unfinished.empty())) return std::nullopt;
  return fmt::format("the trainer loads the highest number, and {} is older than {}", highest.path, newest.path);
}

// A job that saves unasked is suspended as soon as a save looks complete, which may be between two of its files.
std::optional<std::string> Watch::part_still_to_come(const Survey& survey, const Candidate& candidate,
                                                     const Contents& contents) {
  if (!saves_unasked_) return std::nullopt;
  const auto order = survey.by_date();
  const auto before = std::ranges::find_if(order, [&](const Candidate* one) { return one->newest < candidate.oldest; });
  if (before == order.end()) return std::nullopt;
  for (const auto& part : layout_.required)
    if (!has(contents.parts, part) && has(reader_.of(**before).parts, part)) return part;
  return std::nullopt;
}

Sighting Watch::judge(const Survey& survey, const Candidate& candidate) {
  const auto incomplete = [&](const std::string& why) {
    return Sighting{.lack = fmt::format("{} is incomplete: {}", candidate.path, why)};
  };
  if (!candidate.unfinished.empty()) return incomplete(first_few(candidate.unfinished));
  if (layout_.picks == Picks::tracked && !survey.tracker) return incomplete("there is no " + layout_.tracker);
  if (survey.tracker && survey.tracker->names != candidate.path)
    return incomplete(fmt::format("{} still says '{}'", survey.tracker->file, survey.tracker->text));
  const Time listed = procedure_.now();
  const Contents contents = reader_.of(candidate);
  if (!contents.problems.empty()) return incomplete(first_few(contents.problems));
  if (contents.stamp != candidate.stamp) return incomplete("it is still being written");
  if (const auto part = part_still_to_come(survey, candidate, contents))
    return incomplete(fmt::format("it has no {} yet, as the one before it has", in_words(*part)));
  const std::chrono::nanoseconds since_first_file(candidate.oldest == 0 ? 0 : survey.now - candidate.oldest);
  const Time begun =
      listed - std::max(survey.age_of(candidate), std::chrono::duration_cast<Duration>(since_first_file));
  return {.complete = Complete{.path = candidate.path,
                               .step = contents.step(),
                               .stamp = candidate.stamp,
                               .files = contents.files,
                               .age = survey.age_of(candidate),
                               .begun = begun,
                               .bytes = contents.bytes,
                               .writing = listed - survey.age_of(candidate) - begun}};
}

Sighting Watch::latest_complete() {
  const Survey survey = take_survey(procedure_, path_, layout_);
  const auto order = layout_.picks == Picks::highest_number ? survey.by_number() : survey.by_date();
  std::optional<Sighting> first_lack;
  for (const Candidate* candidate : asked_for(survey, order)) {
    Sighting sighting = judge(survey, *candidate);
    if (sighting.complete) return sighting;
    if (!first_lack) first_lack = sighting;
  }
  return first_lack.value_or(Sighting{.lack = fmt::format("nothing matches {}", path_)});
}

Sighting Watch::new_complete() {
  const Survey survey = take_survey(procedure_, path_, layout_);
  const auto order = asked_for(survey, survey.by_date());
  if (order.empty()) return {.lack = fmt::format("nothing matches {}", path_)};
  const auto changed = std::ranges::find_if(order, [&](const Candidate* candidate) {
    const Candidate* before = first_.find(candidate->path);
    return candidate->newest > latest_before_ && (before == nullptr || before->stamp != candidate->stamp);
  });
  if (changed == order.end())
    return {.lack = fmt::format("the newest, {}, is from before the signal", order.front()->path)};
  const Candidate& candidate = **changed;
  Sighting sighting{
      .lack = fmt::format("{} holds no checkpoint files yet, or some that are from before the signal", candidate.path)};
  if (candidate.oldest > latest_before_) sighting = judge(survey, candidate);
  sighting.under_way = !sighting.complete;
  return sighting;
}

}  // namespace migrate::steps::checkpoint
