#include "orchestrator/board/board.hpp"

#include <fmt/core.h>
#include <zlib.h>

#include "base/assert.hpp"
#include "base/sha256.hpp"
#include "base/text.hpp"
#include "orchestrator/app/decide.hpp"
#include "orchestrator/app/failures.hpp"
#include "orchestrator/board/assets.hpp"
#include "orchestrator/board/screens/frame.hpp"
#include "orchestrator/board/screens/output.hpp"
#include "orchestrator/board/sign_off.hpp"
#include "orchestrator/engine/run/refusal.hpp"
#include "orchestrator/report/report.css.hpp"

namespace migrate::board {
namespace {

constexpr std::string_view kScreens = "screens/";
constexpr std::size_t kMostDrawn = 128;

std::optional<Response> asset(const std::string& path) {
  static const Fields types{{"html", kHtml},
                            {"css", "text/css; charset=utf-8"},
                            {"js", "text/javascript; charset=utf-8"},
                            {"svg", "image/svg+xml"}};
  const std::string name = path.empty() ? "index.html" : path;
  const std::string& type = types[name.substr(name.rfind('.') + 1)];
  if (name == "report.css") return Response{Status::ok, std::string(embedded::orchestrator_report_report_css), type};
  for (const ShippedFile& file : asset_files()) {
    if (file.path == "board/assets/" + name) return Response{Status::ok, std::string(file.text), type};
  }
  return std::nullopt;
}

// Whatever a request throws ends that request alone.
Route guarded(Route route) {
  route.answer = [answer = std::move(route.answer)](const Request& request) {
    try {
      return answer(request);
    } catch (const std::exception& error) {
      const std::vector<Obstacle> obstacles = app::obstacles_of(error);
      const Exit exit = gravest(obstacles);
      return Response{exit == Exit::usage   ? Status::bad_request
                      : exit == Exit::state ? Status::broken
                                            : Status::refused,
                      join(engine::messages_of(obstacles), "\n") + "\n"};
    }
  };
  return route;
}

std::string deflated(const std::string& text) {
  uLongf size = compressBound(text.size());
  std::string bytes(size, '\0');
  const int outcome = compress2(reinterpret_cast<Bytef*>(bytes.data()), &size,
                                reinterpret_cast<const Bytef*>(text.data()), text.size(), Z_BEST_SPEED);
  MIGRATE_ASSERT(outcome == Z_OK);
  bytes.resize(size);
  return bytes;
}

// Always a download, so that a file that someone attached is never a page of the board's origin.
Response attachment(const app::MigrationFolder& folder, const Fields& query) {
  const auto store = state::Store::open_existing(folder.store_path());
  const auto stored = store ? store->event(parse_integer(query["event"]).value_or(0)) : std::nullopt;
  const engine::Event event = stored ? app::decode_event(*stored) : engine::Event{};
  const engine::Decision* by = engine::decision_in(event.payload);
  for (const engine::Attachment& file : by == nullptr ? std::vector<engine::Attachment>{} : by->files) {
    if (file.evidence != query["hash"]) continue;
    auto bytes = store->evidence(file.evidence);
    if (!bytes || sha256(*bytes) != file.evidence) return {Status::broken, "That file was altered or removed.\n"};
    const std::string name = query_text({{"", file.name}}).substr(1);
    return {Status::ok,
            std::move(*bytes),
            "application/octet-stream",
            {{"Content-Disposition", "attachment; filename*=UTF-8''" + name}}};
  }
  return {Status::not_found, "That event has no such file.\n"};
}

}  // namespace

Board::Board(app::MigrationFolder folder, Admission admission, const app::Workspace::Warn& warn)
    : folder_(std::move(folder)), admission_(std::move(admission)), live_(folder_, warn) {}

std::variant<Response, Route> Board::route(const Request& request) {
  auto admitted = admission_.admit(request);
  if (auto* refusal = std::get_if<Response>(&admitted)) return std::move(*refusal);
  const Resource& resource = std::get<Resource>(admitted);
  const bool only_reads = request.method == "GET";
  if (!only_reads && request.method != "POST")
    return Response{.status = Status::wrong_method, .headers = {{"Allow", "GET, POST"}}};
  if (auto route = only_reads ? route_reading(resource) : route_posting(resource)) return guarded(std::move(*route));
  if (auto file = only_reads ? asset(resource.path) : std::nullopt) return std::move(*file);
  return Response{Status::not_found, "The board has no such page.\n"};
}

std::optional<Route> Board::route_reading(const Resource& resource) {
  const Fields& query = resource.query;
  if (resource.path.starts_with(kScreens)) {
    return Route{Worker::screens, [this, name = resource.path.substr(kScreens.size()), query](const Request& request) {
                   return screen(name, query, request);
                 }};
  }
  if (resource.path == "output") {
    return Route{Worker::lookups, [this, query](const Request& /*request*/) {
                   const app::EventLog log(folder_.state_folder(), false);
                   return Response{Status::ok, output_of(log, query["step"], query["host"]).html(), kHtml};
                 }};
  }
  if (resource.path == "file")
    return Route{Worker::lookups, [this, query](const Request& /*request*/) { return attachment(folder_, query); }};
  return std::nullopt;
}

std::optional<Route> Board::route_posting(const Resource& resource) {
  const Origin& origin = admission_.origin;
  if (resource.path == "enrol")
    return Route{Worker::lookups, [&](const Request& asked) { return answer_enrolment(origin, asked); }, kSmallBody};
  if (resource.path == "propose") {
    return Route{Worker::decisions, [&](const Request& asked) { return answer_proposal(folder_, origin, asked); },
                 kSmallBody};
  }
  if (resource.path == "decide") {
    return Route{Worker::decisions, [&](const Request& asked) { return answer_decision(folder_, origin, asked); },
                 kSmallBody + app::kLargestAttachment};
  }
  return std::nullopt;
}

Response Board::screen(const std::string& name, const Fields& query, const Request& request) {
  if (live_.refresh() || drawn_.size() > kMostDrawn) drawn_.clear();
  const std::string key = name + "?" + query_text(query);
  auto found = drawn_.find(key);
  if (found == drawn_.end()) {
    const View* view = live_.view();
    const Markup page =
        view == nullptr ? unreadable(live_.trouble()) : framed(*view, name, query, admission_.origin.host);
    found = drawn_.emplace(key, Drawn{page.html(), {}, fmt::format("W/\"{:.16}\"", sha256(page.html()))}).first;
  }
  Drawn& drawn = found->second;
  Response response{Status::ok, "", kHtml, {{"ETag", drawn.tag}, {"Vary", "Accept-Encoding"}}};
  if (request.headers["if-none-match"] == drawn.tag) {
    response.status = Status::not_modified;
  } else if (contains(request.headers["accept-encoding"], "deflate")) {
    if (drawn.deflated.empty()) drawn.deflated = deflated(drawn.html);
    response.body = drawn.deflated;
    response.headers.set("Content-Encoding", "deflate");
  } else {
    response.body = drawn.html;
  }
  return response;
}

}  // namespace migrate::board
