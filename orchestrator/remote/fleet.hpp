#pragma once

#include <functional>
#include <map>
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
  // By host: the secrets that some step gives it. It masks those in every command's output, before the spool.
  std::map<std::string, std::vector<std::string>> entrusted;
  bool has_unknown_secrets = false;  // declared, but not readable here
  std::string log_id;                // tells this migration from another with its name
  // Called during wait(), about once a second, with the line that a command keeps in $MIGRATE_PROGRESS.
  std::function<void(const Claim& claim, std::string_view line)> on_progress;
};

// What became of the commands that a host was still running.
struct Sweeping {
  std::vector<std::string> ended;      // their slots
  std::vector<std::string> survivors;  // a sentence for each that could not be ended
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

  // Removes this account's claims for the migration from a host, unless any account's is alive. Tells how many there
  // were, during wait(). It is an error if other accounts still hold claims there.
  using CleanHandler = std::function<void(const Result<int>& removed)>;
  void clean(const std::string& host, CleanHandler handler);

  // Ends every command of this log on a host, whichever account began it, and whether or not the log still awaits it.
  using SweepHandler = std::function<void(const Result<Sweeping>& sweeping)>;
  void sweep(const std::string& host, std::vector<Claim> awaited, SweepHandler handler);

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace migrate::remote
