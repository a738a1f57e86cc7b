#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "inventory/inventory.hpp"
#include "orchestrator/remote/protocol.hpp"
#include "runbooks/model/ssh_options.hpp"

namespace migrate::remote {

struct FleetOptions {
  std::string migration;  // names the folder of claims in each spool
  std::string folder;     // the migration's folder, where commands on `local` run
  SshOptions ssh;
  std::vector<std::string> secrets;  // masked in everything that comes back
};

// The links to all hosts, and the event loop that serves them. Destroying it leaves remote commands running.
class Fleet {
 public:
  Fleet(const Inventory& inventory, FleetOptions options);
  ~Fleet();
  Fleet(const Fleet&) = delete;
  Fleet& operator=(const Fleet&) = delete;

  // Never blocks. A Launch connects first where it has to.
  void send(Request request);

  // Serves the links until there is news or `patience` runs out, and returns all the news that is ready.
  std::vector<Notice> wait(Duration patience);

  // Whether SIGINT, SIGTERM or SIGHUP has come. One also ends a wait.
  bool interrupted() const;

  // Hands over a running command's output as it grows, during wait(), without claiming or starting anything.
  struct Watcher {
    std::function<void(std::string_view text, bool is_stderr)> on_output;
    std::function<void(const std::optional<std::string>& trouble)> on_end;
  };
  void watch(const Claim& claim, Watcher watcher);

  // Removes this migration's claims from a host, unless one is alive. Tells how many there were, during wait().
  using CleanHandler = std::function<void(const Result<int>& removed)>;
  void clean(const std::string& host, CleanHandler handler);

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace migrate::remote
