#include "orchestrator/app/diagnostic_log.hpp"

#include <fcntl.h>
#include <spdlog/pattern_formatter.h>
#include <spdlog/sinks/dist_sink.h>
#include <spdlog/sinks/rotating_file_sink.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include <set>

#include "base/text.hpp"
#include "state/sharing.hpp"

namespace migrate::app {
namespace {

constexpr std::size_t kFileBytes = std::size_t{16} << 20;
constexpr std::size_t kOlderFiles = 2;

// A sink may be added while other threads log.
const std::shared_ptr<spdlog::sinks::dist_sink_mt>& all_sinks() {
  static const auto sinks = std::make_shared<spdlog::sinks::dist_sink_mt>();
  return sinks;
}

void add_sink(spdlog::sink_ptr sink) {
  sink->set_formatter(
      std::make_unique<spdlog::pattern_formatter>("%Y-%m-%dT%H:%M:%S.%eZ %P %l %v", spdlog::pattern_time_type::utc));
  all_sinks()->add_sink(std::move(sink));
}

}  // namespace

void start_diagnostic_log(std::FILE* echo) {
  auto logger = std::make_shared<spdlog::logger>("migrate", all_sinks());
  logger->set_level(spdlog::level::debug);
  logger->flush_on(spdlog::level::info);
  logger->set_error_handler([](const std::string&) {});
  spdlog::set_default_logger(logger);
  if (echo != nullptr)
    add_sink(std::make_shared<spdlog::sinks::stdout_sink_base<spdlog::details::console_mutex>>(echo));
}

void keep_diagnostic_log(const std::string& path) {
  static std::set<std::string> kept;
  if (!kept.insert(path).second) return;
  spdlog::file_event_handlers handlers;
  handlers.after_open = [](const spdlog::filename_t& name, std::FILE* file) {
    fcntl(fileno(file), F_SETFD, FD_CLOEXEC);
    state::share_like_its_folder(name);
  };
  try {
    add_sink(std::make_shared<spdlog::sinks::rotating_file_sink_mt>(path, kFileBytes, kOlderFiles, false, handlers));
  } catch (const spdlog::spdlog_ex& error) {
    spdlog::warn("no diagnostic log: {}", error.what());
  }
}

void log_milestone(const std::string& message) { spdlog::info("{}", printable(message)); }

void log_detail(const std::string& message) { spdlog::debug("{}", printable(message)); }

}  // namespace migrate::app
