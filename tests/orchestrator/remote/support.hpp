#pragma once

#include <gmock/gmock.h>

#include <deque>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "orchestrator/remote/child_process.hpp"
#include "orchestrator/remote/fleet.hpp"
#include "orchestrator/remote/process.hpp"

namespace migrate::remote {

using How = Finished::How;
using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::Not;

std::string read_file(const std::string& path);
void write_file(const std::string& path, const std::string& text);
bool exists(const std::string& path);
bool is_running(const std::string& pid);
int free_port();

// A server that runs for as long as this object lives.
class Daemon {
 public:
  explicit Daemon(const std::vector<std::string>& arguments);

 private:
  Loop loop_;
  std::unique_ptr<ChildProcess> process_;
};

// A fleet of real shells, with a folder that holds their spool.
class FleetTest : public testing::Test {
 protected:
  FleetTest();
  ~FleetTest() override;

  std::string path(const std::string& name) const { return folder_ + "/" + name; }
  std::string shell(const std::string& script) const;  // run by the test itself, in the folder; must succeed
  void add_host(const std::string& name, Value::Map variables = {{"ansible_connection", "local"}});
  std::string claims(const std::string& host = "a") const { return path("spool/move/" + host); }

  Fleet& fleet();
  void crash();  // of the controller; the next use of fleet() starts another

  Notice connect(const std::string& host = "a");
  Launch command(const std::string& script, const std::string& host = "a");  // in a new slot; $T is the folder
  Finished finished(const Claim& claim);
  Finished run(const Launch& launch);
  Finished run(const std::string& script) { return run(command(script)); }
  Launch begin(Launch launch);  // returns once the script has made $T/began

  void serve_until(const std::function<bool()>& condition);  // throws after a generous time
  void await_file(const std::string& name);

  static Launch again(Launch launch, Launch::Mode mode = Launch::Mode::resume);
  static Launch attempt(Launch launch, int number, const std::string& token = "t1");

  // Counts its runs in $T/count, and goes on until $T/go exists or the folder is gone.
  static constexpr const char* kHeld =
      R"(echo x >>"$T/count"; echo before; echo $$ >"$T/pid"; : >"$T/began"
         while [ -d "$T" ] && [ ! -e "$T/go" ]; do sleep 0.05; done; echo after)";

  FleetOptions options;
  std::deque<Notice> news;

 private:
  std::string folder_;
  std::vector<Host> hosts_;
  std::unique_ptr<Inventory> inventory_;
  std::unique_ptr<Fleet> fleet_;
  int slots_ = 0;
};

// Sets a variable of this process for as long as it lives.
class ScopedVariable {
 public:
  ScopedVariable(std::string name, const std::string& value);
  ~ScopedVariable();

 private:
  std::string name_;
  std::optional<std::string> old_;
};

}  // namespace migrate::remote
