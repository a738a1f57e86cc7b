#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "orchestrator/engine/replay/state.hpp"

// How far running commands say that they have come. No verdict rests on it, so it stays out of the log, in files that
// other processes can read.
namespace migrate::app {

struct Progress {
  double bytes = 0;
  std::optional<double> total;
  std::optional<double> rate;  // bytes a second
  bool is_counting = false;    // the total still grows

  std::optional<Duration> time_left() const;
};

// "bytes=N total=N rate=N counting=1", of which only the first is needed.
std::optional<Progress> parse_progress(std::string_view line);

struct CommandProgress {
  std::string step;
  std::string item;
  std::string host;
  Progress progress;
  Time heard;
};

// "1.2 GiB of 10 GiB (12%), 120 MiB/s, 1m15s left"
std::string describe_progress(const CommandProgress& command, Time now);
Value progress_json(const std::vector<CommandProgress>& commands);

// Of the commands that the state has as running. `folder` is the log's.
std::vector<CommandProgress> read_progress(const std::string& folder, const engine::State& state);

class ProgressFiles {
 public:
  explicit ProgressFiles(const std::string& folder);
  void publish(const remote::Claim& claim, std::string_view line);
  void withdraw(const remote::Claim& claim);

 private:
  std::string folder_;
  std::set<std::string> published_;
};

}  // namespace migrate::app
