#include "orchestrator/app/progress.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "base/figures.hpp"
#include "base/files.hpp"
#include "base/lists.hpp"
#include "base/sha256.hpp"
#include "base/text.hpp"
#include "orchestrator/app/system.hpp"
#include "state/sharing.hpp"

namespace migrate::app {
namespace {

using std::chrono::seconds;

constexpr double kLongestForecast = 3e9;  // seconds
constexpr seconds kStaleAfter(15);

std::string folder_within(const std::string& log_folder) { return log_folder + "/progress"; }

std::string file_of(const remote::Claim& claim) {
  return sha256(fmt::format("{} {} {} {}", claim.host, claim.slot, claim.attempt, claim.token)).substr(0, 24);
}

// Only the figures, so that nothing else that a host sends is stored.
std::string text_of(const Progress& progress) {
  std::string text = fmt::format("bytes={:.0f} counting={:d}", progress.bytes, progress.is_counting);
  if (progress.total) text += fmt::format(" total={:.0f}", *progress.total);
  if (progress.rate) text += fmt::format(" rate={:.0f}", *progress.rate);
  return text;
}

}  // namespace

std::optional<Duration> Progress::time_left() const {
  if (!total || !rate || *rate < 1) return std::nullopt;
  return seconds(static_cast<seconds::rep>(std::clamp((*total - bytes) / *rate, 0.0, kLongestForecast)));
}

std::optional<Progress> parse_progress(std::string_view line) {
  Progress progress;
  bool has_bytes = false;
  for (const std::string_view word : split_words(line)) {
    const auto parts = split(word, '=');
    const auto number = parts.size() == 2 ? parse_number(parts[1]) : std::nullopt;
    if (!number || *number < 0 || *number > kLargestFigure) continue;
    if (parts[0] == "bytes") progress.bytes = *number;
    if (parts[0] == "total") progress.total = number;
    if (parts[0] == "rate") progress.rate = number;
    if (parts[0] == "counting") progress.is_counting = *number != 0;
    has_bytes = has_bytes || parts[0] == "bytes";
  }
  return has_bytes ? std::optional(progress) : std::nullopt;
}

std::string describe_progress(const CommandProgress& command, Time now) {
  const Progress& progress = command.progress;
  std::string text = format_byte_figure(progress.bytes);
  if (progress.total && progress.is_counting)
    text += fmt::format(" of {} found so far", format_byte_figure(*progress.total));
  if (progress.total && !progress.is_counting && *progress.total >= 1) {
    text += fmt::format(" of {} ({}%)", format_byte_figure(*progress.total),
                        static_cast<int>(100 * std::min(1.0, progress.bytes / *progress.total)));
  }
  if (progress.rate) text += fmt::format(", {}/s", format_byte_figure(*progress.rate));
  if (const auto left = progress.time_left(); left && *left > Duration{0})
    text += fmt::format(", {}{} left", progress.is_counting ? "over " : "", format_duration(*left));
  if (now - command.heard > kStaleAfter)
    text += fmt::format(", as of {} ago", format_duration(std::chrono::floor<seconds>(now - command.heard)));
  return text;
}

Value progress_json(const std::vector<CommandProgress>& commands) {
  Value::List all;
  for (const auto& [step, item, host, progress, heard] : commands) {
    Value json = Value::Map{{"step", step},
                            {"item", item},
                            {"host", host},
                            {"bytes", progress.bytes},
                            {"counting", progress.is_counting},
                            {"time", format_time(heard)}};
    if (progress.total) json.set("total", *progress.total);
    if (progress.rate) json.set("rate", *progress.rate);
    if (const auto left = progress.time_left()) json.set("seconds_left", seconds_in(*left));
    all.push_back(std::move(json));
  }
  return all;
}

std::vector<CommandProgress> read_progress(const std::string& folder, const engine::State& state) {
  std::vector<CommandProgress> commands;
  const Names files = state.attempts.empty() ? Names{} : names_in_folder(folder_within(folder));
  if (files.empty()) return commands;
  for (const auto& [id, attempt] : state.attempts) {
    for (const auto& [key, command] : attempt.running) {
      const std::string name = file_of(command.claim);
      if (!std::ranges::binary_search(files, name)) continue;
      std::ifstream file(folder_within(folder) + "/" + name);
      Duration::rep milliseconds = 0;
      std::string line;
      file >> milliseconds;
      auto progress = std::getline(file, line) ? parse_progress(line) : std::nullopt;
      if (!progress) continue;
      const Time heard{Duration(milliseconds)};
      if (!progress->rate && heard > attempt.began)
        progress->rate = progress->bytes / seconds_in(heard - attempt.began);
      commands.push_back({attempt.step, attempt.start.item, command.claim.host, *progress, heard});
    }
  }
  return commands;
}

ProgressFiles::ProgressFiles(const std::string& folder) : folder_(folder_within(folder)) {}

// A file that cannot be written only costs the view its figures.
void ProgressFiles::publish(const remote::Claim& claim, std::string_view line) {
  const auto progress = parse_progress(line);
  if (!progress) return;
  std::error_code ignored;
  if (std::filesystem::create_directory(folder_, ignored)) state::share_like_its_folder(folder_);
  const std::string name = file_of(claim);
  const std::string draft = fmt::format("{}/.{}", folder_, name);
  std::ofstream(draft) << now().time_since_epoch().count() << ' ' << text_of(*progress) << '\n';
  state::share_like_its_folder(draft);
  std::filesystem::rename(draft, folder_ + "/" + name, ignored);
  published_.insert(name);
}

void ProgressFiles::withdraw(const remote::Claim& claim) {
  std::error_code ignored;
  if (!published_.empty() && published_.erase(file_of(claim)) > 0)
    std::filesystem::remove(folder_ + "/" + file_of(claim), ignored);
}

}  // namespace migrate::app
