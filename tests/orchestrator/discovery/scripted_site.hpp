#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "orchestrator/discovery/drafts/drafts.hpp"
#include "orchestrator/discovery/survey/survey.hpp"
#include "steps/binding/migration.hpp"
#include "tests/steps/support/drive.hpp"

// A site whose hosts answer from a script, and what the shipped runbook makes of its drafts.
namespace migrate::discovery::test {

struct SlurmNode {
  std::string name;
  std::string state = "idle";
  std::string gres = "gpu:h100:8(S:0-1)";
  std::string address;
};

struct SlurmJob {
  std::string id;
  std::string name;
  std::string script;
  std::string user = "ana";
  bool is_batch = true;
};

// A tool whose output is empty is not installed.
struct ScriptedHost {
  std::string smi;
  std::string topology;
  std::string ibstat;
  std::string mounts;  // findmnt's rows
  std::string fabric;
  bool has_sudo = true;
  bool is_behind_login = false;
  bool has_new_key = false;
  std::string partition = "train";
  std::vector<SlurmNode> nodes;
  std::vector<SlurmJob> jobs;
};

std::string smi_text(const std::string& model, int count);
std::string rails_text(int count, const std::string& prefix = "mlx5_", const std::string& link_layer = "InfiniBand");
std::string mount_row(const std::string& path, const std::string& type, const std::string& options = "rw");

// The drafts, put in the place of the samples.
struct Drafted {
  std::map<std::string, std::string> files;
  std::string marks;  // one a line: "site.yaml guessed devices: ..."
  Value site;         // as the runbook reads it
  std::optional<Migration> migration;

  std::string group(const std::string& name) const;  // folded
  std::string site_json(const std::string& key) const;
};

// At first it has the login hosts `head` and `login`, with the H100 nodes cloud[01-02] and gpu[01-04].
class ScriptedSite {
 public:
  ScriptedSite();

  // The test fails unless the runbook is valid with the drafts, and each mark's line is where it says.
  Drafted draft();

  std::map<std::string, ScriptedHost> hosts;  // by the name or address that ssh is given; the others are down
  Lead cloud{"head"};
  Lead colo{"login"};
  Names asked;  // "HOST TOPIC"

 private:
  Answer answer(const Question& question);
};

}  // namespace migrate::discovery::test
