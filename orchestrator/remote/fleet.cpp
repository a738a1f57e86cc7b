#include "orchestrator/remote/fleet.hpp"

#include <algorithm>

#include "orchestrator/remote/child_process.hpp"
#include "orchestrator/remote/host_session.hpp"

namespace migrate::remote {

struct Fleet::Impl {
  Impl(const Inventory& hosts, FleetOptions options) : inventory(hosts), context(std::move(options)) {}

  HostSession& session(const std::string& name) {
    auto& found = sessions[name];
    if (!found) {
      const Host* host = inventory.find(name);
      found = std::make_unique<HostSession>(context, name, host != nullptr ? std::optional(*host) : std::nullopt, news);
    }
    return *found;
  }

  const Inventory& inventory;
  FleetContext context;
  std::vector<Notice> news;
  bool called_back = false;  // a watch, a cleaning or a sweep has ended, which ends a wait as news does
  bool interruption_reported = false;
  std::map<std::string, std::unique_ptr<HostSession>> sessions;
};

Fleet::Fleet(const Inventory& inventory, FleetOptions options)
    : impl_(std::make_unique<Impl>(inventory, std::move(options))) {
  raise_open_file_limit();
}

Fleet::~Fleet() = default;

void Fleet::send(Request request) {
  if (const auto* connect = std::get_if<Connect>(&request)) impl_->session(connect->host).connect();
  if (const auto* stop = std::get_if<Stop>(&request)) impl_->session(stop->claim.host).stop(stop->claim);
  if (const auto* held = std::get_if<Withhold>(&request)) impl_->session(held->claim.host).withhold(held->claim);
  if (auto* launch = std::get_if<Launch>(&request)) {
    HostSession& session = impl_->session(launch->claim.host);
    session.launch(std::move(*launch));
  }
}

std::vector<Notice> Fleet::wait(Duration patience) {
  Loop& loop = impl_->context.loop;
  const auto deadline = current_instant() + std::min<Duration>(patience, std::chrono::years(1));
  for (;;) {
    loop.run_ready();
    const auto left = std::chrono::ceil<Duration>(deadline - current_instant());
    const bool signalled = loop.interrupted() && !std::exchange(impl_->interruption_reported, true);
    if (std::exchange(impl_->called_back, false) || signalled || !impl_->news.empty() || left <= Duration(0)) break;
    loop.run_one(left);
  }
  return std::exchange(impl_->news, {});
}

bool Fleet::interrupted() const { return impl_->context.loop.interrupted(); }

void Fleet::watch(const Claim& claim, Watcher watcher) {
  watcher.on_end = [this, on_end = std::move(watcher.on_end)](const std::optional<std::string>& trouble) {
    impl_->called_back = true;
    if (on_end) on_end(trouble);
  };
  impl_->session(claim.host).watch(claim, std::move(watcher));
}

void Fleet::clean(const std::string& host, CleanHandler handler) {
  impl_->session(host).clean([this, handler = std::move(handler)](const Result<int>& removed) {
    impl_->called_back = true;
    handler(removed);
  });
}

void Fleet::sweep(const std::string& host, std::vector<Claim> awaited, SweepHandler handler) {
  impl_->session(host).sweep(std::move(awaited),
                             [this, handler = std::move(handler)](const Result<Sweeping>& sweeping) {
                               impl_->called_back = true;
                               handler(sweeping);
                             });
}

}  // namespace migrate::remote
