#pragma once

#include <string>

namespace migrate::cli {

// Points spdlog's default logger at stderr when verbose, and at nothing otherwise.
void start_diagnostic_log(bool verbose);

// Also writes it to `path`, as far as that is possible: a diagnostic log never stops a run.
void keep_diagnostic_log(const std::string& path);

void log_diagnostic(const std::string& message);

}  // namespace migrate::cli
