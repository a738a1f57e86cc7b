#include "orchestrator/remote/link/libssh_link.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <libssh/callbacks.h>
#include <libssh/libssh.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "base/assert.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "orchestrator/remote/process.hpp"

namespace migrate::remote {
namespace {

// libssh treats a full socket as fatal, so it gets no more than a writable socket is sure to take.
constexpr std::size_t kLargestWrite = 8192;

// The configured algorithms, with those first for which the host's key is known.
std::string known_algorithms_first(const std::vector<HostKey>& known, const std::string& algorithms) {
  std::vector<std::string> first;
  std::vector<std::string> rest;
  for (const std::string_view algorithm : split(algorithms, ',')) {
    if (contains(algorithm, "-cert-") || algorithm.starts_with("sk-")) continue;
    const std::string_view type = algorithm.starts_with("rsa-") ? "ssh-rsa" : algorithm;
    const bool is_known = std::ranges::any_of(known, [&](const HostKey& key) { return key.type == type; });
    (is_known ? first : rest).emplace_back(algorithm);
  }
  append(first, rest);
  return join(first, ",");
}

bool is_same_socket(int fd, int other_fd) {
  struct stat one{};
  struct stat other{};
  return fstat(fd, &one) == 0 && fstat(other_fd, &other) == 0 && one.st_dev == other.st_dev &&
         one.st_ino == other.st_ino;
}

class LibsshLink final : public Link {
 public:
  LibsshLink(Loop& loop, const Settings& settings, KnownHosts& known_hosts, Keyring& keyring, Events events)
      : loop_(loop),
        settings_(settings),
        known_hosts_(known_hosts),
        keyring_(keyring),
        events_(std::move(events)),
        known_keys_(known_hosts.keys_of(settings.key_name, settings.known_hosts_files)),
        closing_(loop),
        dial_(loop, settings.hostname, settings.port,
              [this](Result<OwnedFd> socket) { on_dialled(std::move(socket)); }) {}

  ~LibsshLink() override {
    if (session_ == nullptr) return;
    if (channel_ != nullptr) ssh_remove_channel_callbacks(channel_, &callbacks_);
    ssh_disconnect(session_);
    ssh_free(session_);
    // Whether libssh closes a descriptor that it was given depends on its version and on how the session ended.
    if (socket_ && is_same_socket(libssh_fd_, socket_->fd())) close(libssh_fd_);
  }

  void write(std::string_view bytes) override {
    unsent_ += bytes;
    if (stage_ == Stage::open) socket_->when_writable([this] { pump(); });
  }

 private:
  enum class Stage { dialling, handshake, login, channel, shell, open, closed };

  void on_dialled(Result<OwnedFd> socket) {
    MIGRATE_ASSERT(stage_ == Stage::dialling);
    if (!socket) {
      return fail(no_answer(
          fmt::format("cannot connect to {} port {}: {}", settings_.hostname, settings_.port, socket.error().message)));
    }
    OwnedFd& fd = *socket;
    OwnedFd copy(fcntl(fd.get(), F_DUPFD_CLOEXEC, 3));
    if (copy.get() < 0) return fail({LinkFailure::Kind::setup, "too many open files", "Raise `ulimit -Hn`."});
    session_ = ssh_new();
    if (session_ == nullptr || !configure(fd.get())) {
      return fail({LinkFailure::Kind::protocol, "libssh supports none of the configured algorithms", kUseOpenssh});
    }
    libssh_fd_ = fd.release();
    socket_.emplace(loop_, std::move(copy));
    ssh_set_blocking(session_, 0);
    events_.on_progress("TCP is connected; exchanging keys");
    stage_ = Stage::handshake;
    pump();
  }

  bool configure(int fd) {
    const auto set = [this](ssh_options_e option, const std::string& text) {
      return text.empty() || ssh_options_set(session_, option, text.c_str()) == SSH_OK;
    };
    const bool no = false;
    return ssh_options_set(session_, SSH_OPTIONS_PROCESS_CONFIG, &no) == SSH_OK && set(SSH_OPTIONS_HOST, "host") &&
           set(SSH_OPTIONS_USER, settings_.user) && set(SSH_OPTIONS_KNOWNHOSTS, "/dev/null") &&
           set(SSH_OPTIONS_GLOBAL_KNOWNHOSTS, "/dev/null") && set(SSH_OPTIONS_CIPHERS_C_S, settings_.ciphers) &&
           set(SSH_OPTIONS_CIPHERS_S_C, settings_.ciphers) && set(SSH_OPTIONS_HMAC_C_S, settings_.macs) &&
           set(SSH_OPTIONS_HMAC_S_C, settings_.macs) && set(SSH_OPTIONS_KEY_EXCHANGE, settings_.key_exchanges) &&
           set(SSH_OPTIONS_HOSTKEYS, known_algorithms_first(known_keys_, settings_.host_key_algorithms)) &&
           set(SSH_OPTIONS_PUBLICKEY_ACCEPTED_TYPES, settings_.public_key_algorithms) &&
           ssh_options_set(session_, SSH_OPTIONS_RSA_MIN_SIZE, &settings_.least_rsa_bits) == SSH_OK &&
           ssh_options_set(session_, SSH_OPTIONS_FD, &fd) == SSH_OK;
  }

  // Does all that can be done now, and waits for the socket.
  void pump() {
    while (advance()) continue;
    if (!received_.empty()) events_.on_data(std::exchange(received_, {}));
    if (stage_ == Stage::closed) return;
    // sshd leaves Nagle's algorithm on until the shell starts, so a delayed ACK would stall it for 40 ms.
    const int on = 1;
    if (stage_ != Stage::open) setsockopt(socket_->fd(), IPPROTO_TCP, TCP_QUICKACK, &on, sizeof on);
    socket_->when_readable([this] { pump(); });
    const bool can_send = stage_ == Stage::open && !unsent_.empty() && ssh_channel_window_size(channel_) > 0;
    if (can_send || is_flushing()) socket_->when_writable([this] { pump(); });
  }

  bool is_flushing() { return (ssh_get_status(session_) & SSH_WRITE_PENDING) != 0; }

  // Returns whether there is more to do without waiting.
  bool advance() {
    switch (stage_) {
      case Stage::handshake:
        return advance_if_ok(ssh_connect(session_), Stage::login) && check_host_key();
      case Stage::login:
        return log_in();
      case Stage::channel:
        return advance_if_ok(ssh_channel_open_session(channel_), Stage::shell);
      case Stage::shell:
        return advance_if_ok(ssh_channel_request_exec(channel_, kRemoteCommand), Stage::open);
      case Stage::open:
        exchange();
        return false;
      default:
        return false;
    }
  }

  bool advance_if_ok(int status, Stage next) {
    if (status == SSH_OK) {
      stage_ = next;
    } else if (status != SSH_AGAIN || !ssh_is_connected(session_)) {
      fail_with_libssh_error();
    }
    return status == SSH_OK;
  }

  bool check_host_key() {
    ssh_key key = nullptr;
    char* base64 = nullptr;
    HostKey offered;
    if (ssh_get_server_publickey(session_, &key) == SSH_OK && ssh_pki_export_pubkey_base64(key, &base64) == SSH_OK) {
      offered = {ssh_key_type_to_char(ssh_key_type(key)), base64};
    }
    ssh_string_free_char(base64);
    ssh_key_free(key);
    events_.on_progress(fmt::format("keys are exchanged; the host's is of type {}", offered.type));
    if (has(known_keys_, offered)) return true;
    if (known_keys_.empty() && settings_.accepts_new_keys && !offered.base64.empty()) {
      if (!settings_.known_hosts_files.empty()) {
        known_hosts_.add(settings_.key_name, offered, settings_.known_hosts_files.front());
      }
      return true;
    }
    const std::string detail = fmt::format("{} offers {} {}", settings_.key_name, offered.type, fingerprint(offered));
    fail(known_keys_.empty() ? unknown_host_key(detail) : changed_host_key(detail));
    return false;
  }

  // Tries each key file, then the agent.
  bool log_in() {
    const std::size_t files = settings_.identity_files.size();
    const std::string credential = next_credential_ < files ? settings_.identity_files[next_credential_] : "the agent";
    int status = SSH_AUTH_DENIED;
    if (next_credential_ < files) {
      ssh_key key = keyring_.private_key(credential);
      if (key != nullptr) status = ssh_userauth_publickey(session_, nullptr, key);
    } else if (next_credential_ == files && !settings_.agent.empty() && keyring_.agent_has_keys()) {
      status = ssh_userauth_agent(session_, nullptr);
    } else {
      fail(refused_login(fmt::format("no key is accepted for {}@{}", settings_.user, settings_.hostname)));
      return false;
    }
    if (status == SSH_AUTH_SUCCESS) {
      events_.on_progress(fmt::format("logged in with {}; starting the shell", credential));
      return make_channel();
    }
    if (status == SSH_AUTH_AGAIN && ssh_is_connected(session_)) return false;
    if (status == SSH_AUTH_AGAIN || status == SSH_AUTH_ERROR) {
      const std::string error = ssh_get_error(session_);
      contains(error, "Socket error") ? fail_with_libssh_error() : fail(refused_login(error));
      return false;
    }
    events_.on_progress("could not log in with " + credential);
    ++next_credential_;
    return true;
  }

  bool make_channel() {
    channel_ = ssh_channel_new(session_);
    if (channel_ == nullptr) return advance_if_ok(SSH_ERROR, Stage::closed);
    ssh_callbacks_init(&callbacks_);
    callbacks_.userdata = this;
    callbacks_.channel_data_function = [](ssh_session, ssh_channel, void* data, std::uint32_t size, int is_stderr,
                                          void* self) {
      static_cast<LibsshLink*>(self)->receive({static_cast<const char*>(data), size}, is_stderr != 0);
      return static_cast<int>(size);
    };
    ssh_set_channel_callbacks(channel_, &callbacks_);
    stage_ = Stage::channel;
    return true;
  }

  void receive(std::string_view bytes, bool is_stderr) {
    if (is_stderr) {
      events_.on_progress("on stderr: " + std::string(bytes));
      keep_errors(bytes);
    } else {
      received_ += bytes;
    }
  }

  void exchange() {
    MIGRATE_ASSERT(channel_ != nullptr);
    int status = ssh_channel_poll(channel_, 0);
    const auto size = std::min<std::size_t>({unsent_.size(), kLargestWrite, ssh_channel_window_size(channel_)});
    if (status >= 0 && size > 0 && !is_flushing()) {
      status = ssh_channel_write(channel_, unsent_.data(), static_cast<std::uint32_t>(size));
      if (status > 0) unsent_.erase(0, static_cast<std::size_t>(status));
    }
    if (ssh_channel_is_eof(channel_) != 0 || (ssh_is_connected(session_) && ssh_channel_is_closed(channel_) != 0)) {
      fail(explain_closed_link(errors()));
    } else if (status == SSH_ERROR || !ssh_is_connected(session_)) {
      fail_with_libssh_error();
    }
  }

  void fail_with_libssh_error() {
    const std::string error = ssh_get_error(session_);
    if (contains(error, "kex error")) return fail({LinkFailure::Kind::protocol, error, kUseOpenssh});
    if (contains(error, "RSA_MIN_SIZE") || contains(error, "Failed to verify server hostkey signature")) {
      return fail({LinkFailure::Kind::protocol, error, "See whether the host's key is shorter than RequiredRSASize."});
    }
    LinkFailure failure = explain_closed_link("Connection closed");
    failure.reason = fmt::format("the connection was closed ({})", trim(error));
    fail(failure);
  }

  void fail(const LinkFailure& failure) {
    stage_ = Stage::closed;
    closing_.after(Duration(0), [this, failure] { std::exchange(events_.on_closed, nullptr)(failure); });
  }

  static constexpr const char* kUseOpenssh = "Set `ssh: {client: openssh}` in migration.yaml; then: migrate doctor";

  Loop& loop_;
  const Settings& settings_;
  KnownHosts& known_hosts_;
  Keyring& keyring_;
  Events events_;
  std::vector<HostKey> known_keys_;
  Timer closing_;
  TcpDial dial_;
  std::optional<Descriptor> socket_;  // a duplicate of libssh's, to wait on
  int libssh_fd_ = -1;
  ssh_session session_ = nullptr;
  ssh_channel channel_ = nullptr;  // freed with the session
  ssh_channel_callbacks_struct callbacks_{};
  Stage stage_ = Stage::dialling;
  std::size_t next_credential_ = 0;  // counts the key files, and then the agent
  std::string unsent_;
  std::string received_;
};

}  // namespace

ssh_key_struct* Keyring::private_key(const std::string& file) {
  const auto [place, is_new] = keys_.try_emplace(file);
  const auto never_prompt = [](const char*, char*, std::size_t, int, int, void*) { return -1; };
  ssh_key key = nullptr;
  if (is_new && ssh_pki_import_privkey_file(file.c_str(), nullptr, never_prompt, nullptr, &key) == SSH_OK) {
    place->second.reset(key, ssh_key_free);
  }
  return place->second.get();
}

bool Keyring::agent_has_keys() {
  if (!agent_has_keys_) {
    const auto listed = run_program({"ssh-add", "-l"}, std::chrono::seconds(5));
    agent_has_keys_ = listed && listed->exit_code == 0;
  }
  return *agent_has_keys_;
}

std::unique_ptr<Link> open_libssh_link(Loop& loop, const Settings& settings, KnownHosts& known_hosts, Keyring& keyring,
                                       Link::Events events) {
  return std::make_unique<LibsshLink>(loop, settings, known_hosts, keyring, std::move(events));
}

}  // namespace migrate::remote
