#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "steps/framework/params.hpp"

// What migrate knows of each training framework. The shipped profiles are the YAML files beside this one.
namespace migrate::steps::trainers {

// What a job does once the signal has made it save.
enum class Afterwards {
  goes_on,
  waits,  // until `continue_signal`
  quits,
  requeues,  // by its own `scontrol requeue`
};

// Which of the checkpoints in its folder a trainer loads when it starts.
enum class Picks {
  tracked,         // the one that its tracker file names
  highest_number,  // by the number in the name
  newest,          // by date
  unknown,         // it may go by number or by date, so both must be sound
};

// How a trainer lays out its checkpoints. A mark is a glob inside a checkpoint, or beside it after `../`. In it,
// `{stem}` stands for the checkpoint's name without `.ckpt`.
struct CheckpointLayout {
  std::vector<std::string> patterns;  // globs for their names, in which `{number}` is any run of digits
  Picks picks = Picks::unknown;
  std::string tracker;                    // a file beside them that holds the name or number of the latest
  std::vector<std::string> complete;      // marks that must exist; `a|b` means either
  std::vector<std::string> incomplete;    // marks that must not exist
  bool skips_incomplete = false;          // at start-up it passes over a checkpoint whose marks say so
  std::vector<std::string> required;      // the parts that resuming needs: model, optimizer, schedule, step
  Value keys;                             // for a part with an unusual name, a regular expression for its key
  std::vector<std::string> folder_flags;  // the options of its command line that name the folder
};

// How a trainer logs its steps.
struct LogSettings {
  std::string form;     // the name of a built-in reader, or "any"
  std::string pattern;  // for a log of another form; empty for none
  std::string unit;     // of the duration that `pattern` captures
};

struct Profile {
  std::string name;
  std::optional<std::string> signal;  // "TERM"; none for a job that only saves periodically
  Afterwards afterwards = Afterwards::goes_on;
  std::string continue_signal;
  std::string needs;                  // what the job must have set for the signal to work, as a sentence for a remedy
  std::vector<std::string> commands;  // regular expressions that tell this trainer in a batch script
  CheckpointLayout checkpoint;
  LogSettings log;
};

inline constexpr std::string_view kCustomLoop = "custom";

const std::vector<std::string>& part_names();  // of a checkpoint
std::optional<Error> check_part_keys(const Value& keys);

// The parameters `trainer` and `trainers`, for every kind that needs a profile.
ParamSpec trainer_param();
ParamSpec trainers_param();
std::optional<Error> check_trainers(const Params& params);  // for Kind::check

inline constexpr const char* kMendProfile = "Mend the step's `trainer` or `trainers`.";

// The profile that `trainer` names, or else the custom loop's.
Result<Profile> profile_of(const Params& params);

// The user's own profiles, then the shipped ones with the user's changes. `changes` is the value of `trainers`.
Result<std::vector<Profile>> all_profiles(const Value& changes);
Result<Profile> find_profile(std::string_view name, const Value& changes);

// As a profile spells them.
const std::vector<std::string>& afterwards_names();
Afterwards afterwards_named(const std::string& name);  // it must be one of those

}  // namespace migrate::steps::trainers
