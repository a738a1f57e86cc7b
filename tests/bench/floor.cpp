// The least that running commands over SSH can cost: one connection and one `sh` per host, and nothing durable.
// usage: bench_floor KEY KNOWN_HOSTS PORT STEPS COMMAND ADDRESS...   Prints "ADDRESS: LINE" for each step.
#include <libssh/libssh.h>

#include <cstdio>
#include <cstdlib>
#include <memory>
#include <string>
#include <thread>
#include <vector>

namespace {

struct Work {
  ssh_key key = nullptr;
  std::string known_hosts;
  std::string port;
  int steps = 0;
  std::string command;
};

void serve(const Work& work, const std::string& address) {
  const std::unique_ptr<ssh_session_struct, decltype(&ssh_free)> owner(ssh_new(), ssh_free);
  ssh_session session = owner.get();
  const auto require = [&](bool holds) {
    if (holds) return;
    std::fprintf(stderr, "%s: %s\n", address.c_str(), ssh_get_error(session));
    std::_Exit(1);
  };
  const bool no = false;
  const int on = 1;
  const long seconds = 600;
  ssh_options_set(session, SSH_OPTIONS_PROCESS_CONFIG, &no);
  ssh_options_set(session, SSH_OPTIONS_NODELAY, &on);
  ssh_options_set(session, SSH_OPTIONS_TIMEOUT, &seconds);
  ssh_options_set(session, SSH_OPTIONS_HOST, address.c_str());
  ssh_options_set(session, SSH_OPTIONS_PORT_STR, work.port.c_str());
  ssh_options_set(session, SSH_OPTIONS_KNOWNHOSTS, work.known_hosts.c_str());
  require(ssh_connect(session) == SSH_OK && ssh_session_is_known_server(session) == SSH_KNOWN_HOSTS_OK);
  require(ssh_userauth_publickey(session, nullptr, work.key) == SSH_AUTH_SUCCESS);
  ssh_channel channel = ssh_channel_new(session);
  require(ssh_channel_open_session(channel) == SSH_OK && ssh_channel_request_exec(channel, "exec sh") == SSH_OK);
  for (int step = 0; step < work.steps; ++step) {
    require(ssh_channel_write(channel, work.command.data(), static_cast<std::uint32_t>(work.command.size())) > 0);
    std::string line;
    while (!line.ends_with('\n')) {
      char buffer[256];
      const int count = ssh_channel_read(channel, buffer, sizeof buffer, 0);
      require(count > 0);
      line.append(buffer, static_cast<std::size_t>(count));
    }
    std::printf("%s: %s", address.c_str(), line.c_str());
  }
}

}  // namespace

int main(int count, char** words) {
  if (count < 7) return 2;
  Work work{nullptr, words[2], words[3], std::stoi(words[4]), std::string(words[5]) + "\n"};
  if (ssh_pki_import_privkey_file(words[1], nullptr, nullptr, nullptr, &work.key) != SSH_OK) return 2;
  std::vector<std::jthread> hosts;
  for (int word = 6; word < count; ++word) hosts.emplace_back(serve, std::cref(work), std::string(words[word]));
}
