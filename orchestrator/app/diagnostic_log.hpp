#pragma once

#include <cstdio>
#include <string>

// The log that explains a slow or stuck run. Unlike the audit log, nothing depends on it.
namespace migrate::app {

// Sets up spdlog's default logger, which also writes to `echo` unless that is null.
void start_diagnostic_log(std::FILE* echo);

// Also writes it to `path`, as far as that is possible: a diagnostic log never stops a run.
void keep_diagnostic_log(const std::string& path);

void log_milestone(const std::string& message);
void log_detail(const std::string& message);

}  // namespace migrate::app
