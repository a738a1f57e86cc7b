#include "tests/orchestrator/remote/support.hpp"

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <fstream>
#include <sstream>

#include "base/text.hpp"

namespace migrate::remote {

std::string read_file(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

void write_file(const std::string& path, const std::string& text) { std::ofstream(path) << text; }

bool exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

bool is_running(const std::string& pid) {
  const std::string stat = read_file("/proc/" + std::string(trim(pid)) + "/stat");
  return !stat.empty() && !contains(stat, ") Z ");
}

int free_port() {
  const OwnedFd probe(socket(AF_INET, SOCK_STREAM, 0));
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  EXPECT_EQ(bind(probe.get(), reinterpret_cast<sockaddr*>(&address), size), 0);
  getsockname(probe.get(), reinterpret_cast<sockaddr*>(&address), &size);
  return ntohs(address.sin_port);
}

Daemon::Daemon(const std::vector<std::string>& arguments)
    : process_(std::move(*ChildProcess::start(loop_, {arguments}, {[](auto, auto) {}, [](auto) {}}))) {}

FleetTest::FleetTest() : folder_("/tmp/migrate-remote-XXXXXX") {
  if (mkdtemp(folder_.data()) == nullptr) throw std::runtime_error("cannot make a folder");
  options.migration = "move";
  options.folder = folder_;
  options.ssh.config = path("ssh_config");
  options.ssh.connect_timeout = 60s;
}

FleetTest::~FleetTest() {
  crash();
  EXPECT_TRUE(run_program({"rm", "-rf", folder_}, 60s));
}

std::string FleetTest::shell(const std::string& script) const {
  const auto result = run_program({"sh", "-ec", "cd " + folder_ + "\n" + script}, 120s);
  if (!result || result->exit_code != 0) {
    throw std::runtime_error(script + ": " + (result ? result->err : result.error().message));
  }
  return result->out;
}

void FleetTest::add_host(const std::string& name, Value::Map variables) {
  crash();
  Value vars(std::move(variables));
  if (vars.find("migrate_spool") == nullptr) vars.set("migrate_spool", path("spool"));
  std::erase_if(hosts_, [&](const Host& host) { return host.name == name; });
  hosts_.push_back({name, vars});
}

Fleet& FleetTest::fleet() {
  if (!fleet_) {
    inventory_ = std::make_unique<Inventory>(hosts_, Inventory::Groups{});
    fleet_ = std::make_unique<Fleet>(*inventory_, options);
  }
  return *fleet_;
}

void FleetTest::crash() {
  fleet_.reset();
  news.clear();
}

void FleetTest::serve_until(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + 60s;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) throw std::runtime_error("waited in vain");
    for (Notice& notice : fleet().wait(20ms)) news.push_back(std::move(notice));
  }
}

void FleetTest::await_file(const std::string& name) {
  serve_until([&] { return exists(path(name)); });
}

Notice FleetTest::connect(const std::string& host) {
  std::deque<Notice> earlier = std::exchange(news, {});
  fleet().send(Connect{host});
  const auto answers = [](const Notice& notice) { return notice.index() < 2; };
  serve_until([&] { return std::ranges::any_of(news, answers); });
  Notice answer = *std::ranges::find_if(news, answers);
  news.insert(news.begin(), earlier.begin(), earlier.end());
  return answer;
}

Launch FleetTest::command(const std::string& script, const std::string& host) {
  const Notice answer = connect(host);
  if (const auto* failure = std::get_if<Unreachable>(&answer)) throw std::runtime_error(failure->reason);
  return {.claim = {host, "slot" + std::to_string(++slots_), 1, "t1"},
          .identity = std::get<Connected>(answer).identity,
          .script = script,
          .env = {{"T", folder_}},
          .timeout = 100s,
          .max_output = 1 << 20};
}

Finished FleetTest::finished(const Claim& claim) {
  const auto answers = [&](const Notice& notice) {
    return std::holds_alternative<Finished>(notice) && std::get<Finished>(notice).claim == claim;
  };
  serve_until([&] { return std::ranges::any_of(news, answers); });
  const auto found = std::ranges::find_if(news, answers);
  Finished result = std::get<Finished>(*found);
  news.erase(found);
  return result;
}

Finished FleetTest::run(const Launch& launch) {
  fleet().send(launch);
  return finished(launch.claim);
}

Launch FleetTest::begin(Launch launch) {
  unlink(path("began").c_str());
  fleet().send(launch);
  await_file("began");
  return launch;
}

Launch FleetTest::again(Launch launch, Launch::Mode mode) {
  launch.mode = mode;
  return launch;
}

Launch FleetTest::attempt(Launch launch, int number, const std::string& token) {
  launch.claim.attempt = number;
  launch.claim.token = token;
  return launch;
}

ScopedVariable::ScopedVariable(std::string name, const std::string& value) : name_(std::move(name)) {
  if (const char* old = getenv(name_.c_str())) old_ = old;
  setenv(name_.c_str(), value.c_str(), 1);
}

ScopedVariable::~ScopedVariable() { old_ ? setenv(name_.c_str(), old_->c_str(), 1) : unsetenv(name_.c_str()); }

}  // namespace migrate::remote
