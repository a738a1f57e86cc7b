// Times the engine and the store alone: hosts answer at once, and every turn is committed as `migrate run` commits it.
#include <fmt/core.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <chrono>
#include <fstream>
#include <stdexcept>

#include "base/text.hpp"
#include "orchestrator/app/event_log.hpp"
#include "orchestrator/app/system.hpp"
#include "orchestrator/engine/run/engine.hpp"

namespace migrate::simulation {
namespace {

constexpr int kSteps = 50;

void write(const std::string& path, const std::string& text) {
  if (!(std::ofstream(path) << text << std::flush)) throw std::runtime_error("cannot write " + path);
}

// The gate waits for an approval, so that `status`, `gate` and `run` must judge all the results afresh.
void write_migration(const std::string& folder, std::int64_t hosts) {
  for (const std::string& path : {folder, folder + "/.migrate"}) {
    if (mkdir(path.c_str(), 0777) != 0) throw std::runtime_error(path + " must be a new folder that can be made");
  }
  std::string steps;
  for (int step = 1; step <= kSteps; ++step) steps += fmt::format("  - {{id: s{}, hosts: gpu, run: uname -r}}\n", step);
  write(folder + "/inventory.ini", fmt::format("[gpu]\ngpu[000001-{:06}].invalid\n", hosts));
  write(folder + "/migration.yaml",
        fmt::format("version: 1\nname: bench\ninventory: inventory.ini\npeople: {{owner: {{login: '{}'}}}}\n"
                    "owners: {{platform: {{people: [owner]}}}}\nphases:\n- id: bench\n  owner: platform\n  steps:\n{}"
                    "  gate:\n    criteria: [{{id: one-kernel, value: s{}.stdout, same: true}}]\n"
                    "    approval: {{by: platform}}\n",
                    app::os_login(), steps, kSteps));
}

std::vector<remote::Notice> answer(const std::vector<remote::Request>& requests, std::int64_t& launches) {
  const remote::HostIdentity identity{"0e0f8c1a-54b1-4a8e-9a57-3d1c2b7f6e40", "7b9d3f52-c6a0-4e11-8f2d-95e4a1c08b63"};
  std::vector<remote::Notice> news;
  for (const remote::Request& request : requests) {
    if (const auto* connect = std::get_if<remote::Connect>(&request)) {
      news.emplace_back(remote::Connected{connect->host, identity});
    } else {
      news.emplace_back(
          remote::Finished{.claim = std::get<remote::Launch>(request).claim, .out = "6.8.0-45-generic\n"});
      ++launches;
    }
  }
  return news;
}

void print_usage_since(std::chrono::steady_clock::time_point began) {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  const auto seconds = [](timeval time) {
    return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_usec) / 1e6;
  };
  fmt::print("wall_seconds={:.3f} cpu_seconds={:.3f} peak_mb={:.1f}\n",
             std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count(),
             seconds(usage.ru_utime) + seconds(usage.ru_stime), static_cast<double>(usage.ru_maxrss) * 1024 / 1e6);
}

void bench(const std::string& folder, std::int64_t hosts) {
  write_migration(folder, hosts);
  const auto began = std::chrono::steady_clock::now();
  Diagnostics diagnostics;
  std::optional<Migration> migration = load_migration(folder, diagnostics);
  if (!migration) throw std::runtime_error(render(diagnostics.errors().front()));
  const engine::Plan plan(std::move(*migration));
  app::EventLog log(folder + "/.migrate", true);
  log.begin().record({"", "", engine::MigrationOpened{plan.runbook().name, state::random_hex(8)}});
  engine::Engine engine(plan, log.recorder(), {.phase = "bench", .settings = {.token = state::random_hex(8)}});
  engine.start();
  log.commit();
  std::int64_t launches = 0;
  std::int64_t commits = 1;
  for (; !engine.finished(); ++commits) {
    std::vector<remote::Notice> news = answer(engine.take_requests(), launches);
    if (news.empty()) throw std::runtime_error("the run waits, and has asked for nothing");
    log.begin();
    engine.advance(std::move(news));
    log.commit();
  }
  log.save_snapshot();
  if (launches != hosts * kSteps || gravest(engine.outcome()) != Exit::waiting) {
    throw std::runtime_error(fmt::format("the run did not reach its approval, and ran {} commands", launches));
  }
  fmt::print("hosts={} steps={} events={} commits={} ", hosts, kSteps, log.state().seq, commits);
  print_usage_since(began);
}

}  // namespace
}  // namespace migrate::simulation

int main(int argc, char** argv) {
  const auto hosts = argc == 3 ? migrate::parse_integer(argv[1]) : std::nullopt;
  if (!hosts || *hosts < 2) {
    fmt::print(stderr, "usage: engine_bench HOSTS NEW_FOLDER   (2 hosts or more)\n");
    return 2;
  }
  try {
    migrate::simulation::bench(argv[2], *hosts);
    return 0;
  } catch (const std::exception& error) {
    fmt::print(stderr, "engine_bench: {}\n", error.what());
    return 1;
  }
}
