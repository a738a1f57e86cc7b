#include "steps/common/host_report.hpp"

namespace migrate::steps {

void HostReport::measure(std::string_view metric, Reading value, std::string_view part) {
  std::string subject = host_;
  if (!subject.empty() && !part.empty()) subject += '/';
  subject += part;
  done_.measurements.push_back(
      {.metric = std::string(metric), .subject = std::move(subject), .value = std::move(value), .host = host_});
}

void HostReport::count(std::string_view metric, std::size_t number, std::string_view part) {
  measure(metric, static_cast<double>(number), part);
}

void HostReport::error(std::string message, std::string remedy) {
  done_.findings.push_back({Severity::error, host_, std::move(message), std::move(remedy)});
}

void HostReport::warning(std::string message, std::string remedy) {
  done_.findings.push_back({Severity::warning, host_, std::move(message), std::move(remedy)});
}

void HostReport::note(std::string message) {
  done_.findings.push_back({Severity::note, host_, std::move(message), ""});
}

Done failure(std::string host, std::string message, std::string remedy) {
  Done done;
  HostReport(done, std::move(host)).error(std::move(message), std::move(remedy));
  return done;
}

}  // namespace migrate::steps
