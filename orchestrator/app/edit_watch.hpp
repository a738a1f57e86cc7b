#pragma once

#include <string>

#include "base/file_stamps.hpp"
#include "orchestrator/engine/plan/step_view.hpp"

namespace migrate::app {

// Rule 11: reads a migration's files for a run, and tells when they have been edited since.
class EditWatch {
 public:
  explicit EditWatch(std::string folder) : folder_(std::move(folder)) {}

  Migration load();  // throws as load_files() does
  bool needs_loading() const { return seen_an_edit_ || stamps_.any_touched(); }

  // Those of the running phases for which the files now say something else, or cannot be read. An edit to a title, or
  // to a phase that has not begun, is no concern of theirs.
  Names concerned(const engine::Situation& situation, Names running);

 private:
  Migration load_and_stamp();

  std::string folder_;
  FileStamps stamps_;
  bool seen_an_edit_ = false;
};

}  // namespace migrate::app
