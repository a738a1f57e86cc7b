#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "steps/checkpoint/contents.hpp"
#include "steps/trainers/profile.hpp"

namespace migrate::steps::checkpoint {

// A checkpoint whose marks say that it is finished, and of which no file is missing or cut off.
struct Complete {
  std::string path;
  std::optional<std::int64_t> step;
  std::string stamp;  // changes whenever one of its files does
  std::uint64_t files = 0;
  Duration age{0};  // since its last change, by the host's clock
  Time begun;       // when its saving began, by the controller's
  std::uint64_t bytes = 0;
  Duration writing{0};  // from its first file to its last, and so the least that the save took
};

struct Sighting {
  std::optional<Complete> complete;
  std::string lack;        // why there is none, as a clause: "/a/step-9 is incomplete: ..."
  bool under_way = false;  // from new_complete(): a save has begun since the first listing, and is not complete
};

// Looks at a job's checkpoints again and again. A look lists files; a checkpoint is read only once for each stamp.
class Watch {
 public:
  // `path` is a pattern such as /ckpt/step-*, one checkpoint, or the folder that holds the profile's checkpoints.
  // Takes the first listing, so construct it before the signal.
  Watch(Procedure& procedure, std::string path, const trainers::Profile& profile);

  // Why the trainer would not load its next save, where the first listing already shows that. A job that quits after
  // saving should then not be signalled.
  std::optional<std::string> hazard() const;

  // The latest complete checkpoint, whenever it was written.
  Sighting latest_complete();
  // The latest complete checkpoint that was written wholly after the first listing.
  Sighting new_complete();

 private:
  std::optional<std::string> part_still_to_come(const Survey& survey, const Candidate& candidate,
                                                const Contents& contents);
  Sighting judge(const Survey& survey, const Candidate& candidate);

  Procedure& procedure_;
  std::string path_;
  trainers::CheckpointLayout layout_;
  bool saves_unasked_;
  ContentsReader reader_;
  Survey first_;
  FileTime latest_before_ = 0;  // the latest change that the first listing showed
};

}  // namespace migrate::steps::checkpoint
