#include "steps/checkpoint/choice.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/assert.hpp"
#include "base/lists.hpp"

namespace migrate::steps::checkpoint {
namespace {

using trainers::Picks;

const std::string kMoveAway = "If the job is still saving it, run the step again. Otherwise move it out of the folder.";

// A survey lists its candidates by falling number.
bool outranks(const Candidate& one, const Candidate& other) { return &one < &other; }

class Chooser {
 public:
  Chooser(const Survey& survey, const trainers::CheckpointLayout& layout, const ReadContents& read)
      : survey_(survey), layout_(layout), read_(read) {}

  Choice choose() {
    const Candidate* named = survey_.find(survey_.named);
    choice_.subject = named != nullptr ? named : &survey_.candidates.front();
    if (tracker_is_usable()) {
      if (named != nullptr) {
        check_rivals_of(*named);
      } else {
        take_the_trainers_pick();
      }
    }
    return choice_;
  }

 private:
  bool trainer_is_known() const { return layout_.picks != Picks::unknown; }

  void warn(std::string message) { choice_.findings.push_back({Severity::warning, "", std::move(message), ""}); }

  void refuse(const Candidate& blamed, std::string message, std::string remedy) {
    choice_.unsettled = &blamed;
    choice_.findings.push_back({Severity::error, "", std::move(message), std::move(remedy)});
  }

  // Why the job could not resume from it; empty when nothing says so.
  std::string faults_of(const Candidate& candidate) const {
    if (!candidate.unfinished.empty()) return "it is unfinished: " + first_few(candidate.unfinished);
    const Contents contents = read_(candidate);
    Words faults = contents.problems;
    if (!faults.empty()) return first_few(faults);
    for (const auto& part : layout_.required)
      if (!has(contents.parts, part)) faults.push_back(fmt::format("it has no {}", in_words(part)));
    if (contents.steps.size() > 1) faults.push_back("it mixes files of steps " + first_few(contents.steps));
    return first_few(faults);
  }

  bool tracker_is_usable() {
    const Candidate& subject = *choice_.subject;
    if (!survey_.tracker) {
      if (layout_.picks != Picks::tracked) return true;
      refuse(subject,
             fmt::format("the trainer would not find {}: there is no {} beside it", subject.path, layout_.tracker),
             "The trainer writes that file when a save has finished. If this is a copy, copy the whole folder.");
      return false;
    }
    if (survey_.find(survey_.tracker->names) != nullptr) return true;
    refuse(subject,
           fmt::format("{} says '{}', and there is no such checkpoint", survey_.tracker->file, survey_.tracker->text),
           "The trainer loads what that file names. Copy that checkpoint too, or correct the file.");
    return false;
  }

  // What the trainer would load. Where its rule is not known, that may be either of two.
  std::vector<const Candidate*> trainers_picks() const {
    if (survey_.tracker) return {survey_.find(survey_.tracker->names)};
    const auto first_of = [&](const std::vector<const Candidate*>& order) {
      const auto finished = std::ranges::find_if(order, [](const auto* one) { return one->unfinished.empty(); });
      return layout_.skips_incomplete && finished != order.end() ? *finished : order.front();
    };
    const Candidate* highest = first_of(survey_.by_number());
    const Candidate* newest = first_of(survey_.by_date());
    if (layout_.picks == Picks::highest_number || highest == newest) return {highest};
    if (layout_.picks == Picks::newest) return {newest};
    return {newest, highest};
  }

  void refuse_damaged(const Candidate& rival, const std::string& faults) {
    refuse(
        rival,
        fmt::format("the trainer {} load {} in place of {}, and {}",
                    trainer_is_known() || survey_.tracker ? "would" : "may", rival.path, choice_.subject->path, faults),
        kMoveAway);
  }

  void refuse_untracked(const Candidate& later, const Tracker& tracker) {
    refuse(later,
           fmt::format("{} says '{}', so the trainer would load {} and not {}", tracker.file, tracker.text,
                       tracker.names, later.path),
           "If the job is still saving, run the step again. Otherwise correct that file, or move the later checkpoint "
           "out of the folder.");
  }

  void take_the_trainers_pick() {
    const auto picks = trainers_picks();
    choice_.subject = picks.front();
    if (!faults_of(*picks.front()).empty()) {
      choice_.unsettled = picks.front();
    } else if (picks.size() == 2) {
      settle_between(*picks.front(), *picks.back());
    } else {
      for (const Candidate& other : survey_.candidates)
        if (outranks(other, *picks.front())) check_passed_over(other);
    }
  }

  void settle_between(const Candidate& newest, const Candidate& highest) {
    if (const auto faults = faults_of(highest); !faults.empty()) return refuse_damaged(highest, faults);
    if (read_(highest).step() <= read_(newest).step()) return;
    choice_.subject = &highest;
    warn(fmt::format("{} has the latest step, though {} has a later date", highest.path, newest.path));
  }

  void check_passed_over(const Candidate& later) {
    const Candidate& subject = *choice_.subject;
    // Left by an earlier run, or by one that was set back to an earlier step.
    const bool is_stale = later.newest < subject.oldest;
    if (!survey_.tracker && later.unfinished.empty()) return;
    if (survey_.tracker && (!trainer_is_known() || (!is_stale && faults_of(later).empty())))
      return refuse_untracked(later, *survey_.tracker);
    warn(fmt::format("the trainer passes over {}, which is {}, and loads {}", later.path,
                     is_stale ? "older" : "incomplete", subject.path));
  }

  void check_rivals_of(const Candidate& named) {
    if (!faults_of(named).empty()) return;
    for (const Candidate* rival : trainers_picks())
      if (rival != &named) check_rival(*rival, named);
  }

  void check_rival(const Candidate& rival, const Candidate& named) {
    if (survey_.tracker && !outranks(rival, named)) return refuse_untracked(named, *survey_.tracker);
    // Without a trainer, names that differ by a number may be different jobs' (run1, run2), unless it is the step.
    const auto step = read_(named).step();
    const bool same_job = trainer_is_known() || survey_.tracker || (step && step == named.number);
    if (const auto faults = faults_of(rival); !faults.empty()) {
      if (same_job || rival.oldest != 0) refuse_damaged(rival, faults);
      return;
    }
    const auto rivals_step = read_(rival).step();
    if (!same_job && rivals_step <= step) return;
    if (rival.newest >= named.newest && rivals_step >= step) {
      choice_.successor = &rival;
      warn(fmt::format("the job has saved again since {}, and would resume from {}", named.path, rival.path));
    } else if (trainer_is_known() || (same_job && outranks(rival, named))) {
      choice_.findings.push_back(
          {Severity::error, "",
           fmt::format("the trainer would load {}, from another run, in place of {}", rival.path, named.path),
           "Move it out of the folder. If the job chooses in another way, say so with `picks` in its profile."});
    } else {
      warn(fmt::format("the trainer may load {} in place of {}", rival.path, named.path));
    }
  }

  const Survey& survey_;
  const trainers::CheckpointLayout& layout_;
  const ReadContents& read_;
  Choice choice_;
};

}  // namespace

Choice choose(const Survey& survey, const trainers::CheckpointLayout& layout, const ReadContents& read) {
  MIGRATE_ASSERT(!survey.candidates.empty());
  return Chooser(survey, layout, read).choose();
}

}  // namespace migrate::steps::checkpoint
