#include "steps/traffic/evidence.hpp"

#include <fmt/core.h>

#include <cmath>

#include "steps/prometheus/instant_query.hpp"
#include "steps/traffic/queries.hpp"

namespace migrate::steps::traffic {
namespace {

constexpr double kShortestWindow = 2;  // so that its second half is a whole second

Command asking(const Params& params, Question question, Side side, const Window& window) {
  Command command = prometheus::query_command(params, query_for(params, question, side, window.length()), window.end);
  command.key = fmt::format("{}-{}", name_of(side), name_of(question));
  return command;
}

Result<double, Finding> number_in(const CommandResult& result, const std::string& host, const std::string& what,
                                  const std::string& if_absent) {
  const auto series = prometheus::read_series(result, host);
  const auto none = [&](const std::string& why, const std::string& remedy) {
    return Finding{.message = fmt::format("{} cannot be judged: {}", what, why), .remedy = remedy};
  };
  if (!series) return none(series.error().message, series.error().remedy);
  if (series->empty()) return none("the query matched no series", if_absent);
  if (series->size() > 1) return none(fmt::format("the query gives {} series", series->size()), "Wrap it in sum().");
  const Reading sample = prometheus::sample_of(series->front());
  if (const auto* missing = std::get_if<Missing>(&sample)) return none(missing->reason, if_absent);
  if (std::get<double>(sample) < 0) return none("the query gives a number below zero", if_absent);
  return std::get<double>(sample);
}

std::string remedy_for_no_number(const Params& params, Question question) {
  const std::string scrapes = " `soak` must last six scrapes or more.";
  if (!params.has(name_of(question)))
    return "Have Prometheus scrape HAProxy's exporter, or give your own `requests`, `errors` and `latency`." + scrapes;
  if (question == Question::errors)
    return "Where the series appears only with the first error, end `errors` with 'or vector(0)'.";
  return "Try the query in Prometheus, with `old_label` or `new_label` for $side." + scrapes;
}

Result<double, Finding> answer_to(const Procedure& procedure, Question question, Side side,
                                  const CommandResult& result) {
  return number_in(result, procedure.host(), fmt::format("the {} side's {}", name_of(side), name_of(question)),
                   remedy_for_no_number(procedure.params(), question));
}

}  // namespace

Result<double, Finding> prometheus_clock(Procedure& procedure) {
  Command command = prometheus::query_command(procedure.params(), "time()");
  command.key = "clock";
  return number_in(procedure.run(std::move(command)), procedure.host(), "the traffic",
                   "Check that the address is that of Prometheus.");
}

Result<Service, Finding> service_in(Procedure& procedure, Side side, const Window& window) {
  using enum Question;
  const Params& params = procedure.params();
  if (window.length() < kShortestWindow)
    return Finding{.message = fmt::format("by Prometheus's clock the stage has lasted {:.0f} s", window.length()),
                   .remedy = "Set that server's clock right."};
  // An exporter that died early in the window leaves good numbers behind, so its second half must have requests too.
  const auto results =
      procedure.run_all({asking(params, requests, side, window), asking(params, errors, side, window),
                         asking(params, latency, side, window), asking(params, requests, side, window.second_half())});
  const auto all = answer_to(procedure, requests, side, *results[0]);
  if (!all) return all.error();
  if (*all < static_cast<double>(params.integer("min_requests")))
    return Finding{
        .message = fmt::format("the {} side had {:.0f} requests in {:.0f} s, too few to judge by", name_of(side),
                               std::floor(*all), window.length()),
        .remedy =
            "Check that requests reach it. Then lengthen `soak`, choose other `stages`, or lower `min_requests`."};
  const auto failed = answer_to(procedure, errors, side, *results[1]);
  if (!failed) return failed.error();
  const auto seconds = answer_to(procedure, latency, side, *results[2]);
  // Requests that all went unanswered have no latency, and the errors are then the news.
  if (!seconds && *failed < *all) return seconds.error();
  const auto lately = answer_to(procedure, requests, side, *results[3]);
  if (!lately || *lately == 0)
    return Finding{.message = fmt::format("the {} side shows no request in the last {:.0f} s", name_of(side),
                                          window.second_half().length()),
                   .remedy = "Check that it still serves, and that Prometheus still scrapes it."};
  return Service{.requests = *all,
                 .error_rate = 100 * *failed / *all,
                 .latency = seconds ? std::optional(*seconds) : std::nullopt};
}

Result<double, Finding> requests_in(Procedure& procedure, Side side, const Window& window) {
  const auto& result = procedure.run(asking(procedure.params(), Question::requests, side, window));
  return answer_to(procedure, Question::requests, side, result);
}

}  // namespace migrate::steps::traffic
