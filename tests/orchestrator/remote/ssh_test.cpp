#include <fmt/core.h>
#include <spdlog/sinks/ostream_sink.h>
#include <spdlog/spdlog.h>
#include <sys/stat.h>
#include <unistd.h>

#include <sstream>

#include "base/lists.hpp"
#include "base/text.hpp"
#include "orchestrator/remote/link/settings.hpp"
#include "tests/orchestrator/remote/support.hpp"

namespace migrate::remote {
namespace {

// What is written to the diagnostic log while this object lives.
class CapturedLog {
 public:
  CapturedLog() {
    spdlog::set_default_logger(
        std::make_shared<spdlog::logger>("test", std::make_shared<spdlog::sinks::ostream_sink_st>(text_)));
    spdlog::set_level(spdlog::level::debug);
  }
  ~CapturedLog() { spdlog::set_default_logger(std::make_shared<spdlog::logger>("silent")); }

  std::string text() const { return text_.str(); }

 private:
  std::ostringstream text_;
};

// Real sshd processes on loopback.
class Ssh : public FleetTest {
 protected:
  Ssh() : no_agent_("SSH_AUTH_SOCK", path("agent")) {
    shell("for key in id host other ca; do ssh-keygen -q -t ed25519 -N '' -f $key; done; cp id.pub authorized");
    if (getuid() == 0) mkdir("/run/sshd", 0755);
    trust("lab " + read_file(path("host.pub")));
    configure("");
  }

  void trust(const std::string& lines) {
    crash();
    write_file(path("known_hosts"), lines);
  }

  void configure(const std::string& lines, const std::string& identity = "id") {
    crash();
    write_file(path("ssh_config"), fmt::format("{}\nHost *\nHostKeyAlias lab\nIdentityFile {}\nUserKnownHostsFile {}\n"
                                               "GlobalKnownHostsFile /dev/null\nKexAlgorithms curve25519-sha256\n",
                                               lines, path(identity), path("known_hosts")));
  }

  int serve(const std::string& lines = "", int port = free_port()) {
    const std::string name = path("sshd" + std::to_string(started_++));
    write_file(name, fmt::format("{}\nListenAddress 127.0.0.1:{}\nHostKey {}\nAuthorizedKeysFile {}\nPidFile none\n"
                                 "StrictModes no\nUsePAM no\nAuthenticationMethods publickey\nSetEnv HOME={}\n",
                                 lines, port, path("host"), path("authorized"), options.folder));
    servers_.emplace_back(Names{"env", "/usr/sbin/sshd", "-D", "-E", name + ".log", "-f", name});
    serve_until([&] { return contains(read_file(name + ".log"), "listening"); });
    return port;
  }

  void add_server(const std::string& name, int port) {
    add_host(name, {{"ansible_host", "127.0.0.1"}, {"ansible_port", port}});
  }
  void stop_servers() { servers_.clear(); }
  std::string refusal() { return std::get<Unreachable>(connect()).reason; }

  // Makes the pid of the sshd that serves the link known as $T/sshd.
  static constexpr const char* kTelling = "ForceCommand echo $PPID >$HOME/sshd; exec sh";

 private:
  ScopedVariable no_agent_;
  std::deque<Daemon> servers_;
  int started_ = 0;
};

class EitherClient : public Ssh, public testing::WithParamInterface<SshOptions::Client> {
 protected:
  EitherClient() { options.ssh.client = GetParam(); }
};

INSTANTIATE_TEST_SUITE_P(Clients, EitherClient,
                         testing::Values(SshOptions::Client::libssh, SshOptions::Client::openssh),
                         [](const auto& info) { return info.index == 0 ? "libssh" : "openssh"; });

TEST_P(EitherClient, CarriesLargeRequestsAndAnswersAndClosesEverything) {
  add_server("a", serve());
  fleet();
  const auto open_sockets = [] {
    int count = 0;
    struct stat status{};
    for (int descriptor = 0; descriptor < 1024; ++descriptor) {
      if (fstat(descriptor, &status) == 0 && S_ISSOCK(status.st_mode)) ++count;
    }
    return count;
  };
  const int before = open_sockets();
  Launch launch = command("#" + std::string(2'500'000, 'x') + "\nseq 500000; echo $SSH_CONNECTION >&2");
  launch.max_output = 8 << 20;
  const Finished result = run(launch);
  EXPECT_TRUE(result.out == shell("seq 500000")) << result.reason;
  EXPECT_THAT(result.err, HasSubstr("127.0.0.1"));
  crash();
  fleet();
  EXPECT_EQ(open_sockets(), before);
}

TEST_P(EitherClient, ChecksHostKeys) {
  add_server("a", serve());
  trust("");
  const auto unknown = std::get<Unreachable>(connect());
  EXPECT_THAT(unknown.reason, HasSubstr("unknown"));
  EXPECT_THAT(unknown.remedy, HasSubstr("migrate doctor --enrol"));
  EXPECT_EQ(unknown.cause, Unreachable::Cause::new_key);
  trust("l*,!lab " + read_file(path("host.pub")));
  EXPECT_THAT(refusal(), HasSubstr("unknown"));
  trust("lab " + read_file(path("other.pub")));
  EXPECT_THAT(refusal(), HasSubstr("changed"));
  configure("StrictHostKeyChecking no");
  EXPECT_THAT(refusal(), HasSubstr("changed"));
  trust("");
  EXPECT_EQ(run("echo in").out, "in\n");

  configure("");
  shell("ssh-keygen -H -f known_hosts");
  EXPECT_EQ(run("echo in").out, "in\n");
}

TEST_P(EitherClient, UsesTheKeyTypeThatIsKnown) {
  shell(
      "ssh-keygen -q -t rsa -b 2048 -N '' -f rsa; ssh-keygen -q -t ecdsa -N '' -f ec; cat rsa.pub ec.pub >authorized");
  add_server("a", serve(fmt::format("HostKey {}\nHostKey {}", path("rsa"), path("ec"))));
  for (const std::string key : {"rsa", "ec"}) {
    trust("lab\t" + read_file(path(key + ".pub")));
    configure("IdentityFile " + path("other"), key);
    EXPECT_EQ(run("echo in").out, "in\n");
  }
}

TEST_P(EitherClient, ExplainsRefusals) {
  add_server("a", free_port());
  EXPECT_THAT(refusal(), HasSubstr("Connection refused"));
  add_server("a", serve());
  configure("", "other");
  EXPECT_THAT(refusal(), HasSubstr("login was refused"));
  configure("");
  add_server("a", serve("ForceCommand echo no shell for you >&2"));
  EXPECT_THAT(refusal(), HasSubstr("no shell for you"));
  configure("Bogus yes");
  EXPECT_THAT(refusal(), HasSubstr("bogus"));
  EXPECT_THAT(std::get<Unreachable>(connect("stranger")).reason, HasSubstr("no such host"));
}

TEST_P(EitherClient, TakesUserAndKeyFromTheInventory) {
  configure("User nobody-here", "other");
  add_host("a", {{"ansible_host", "127.0.0.1"},
                 {"ansible_port", serve()},
                 {"ansible_user", trim(shell("id -un"))},
                 {"ansible_ssh_private_key_file", "id"}});
  EXPECT_EQ(run("echo in").out, "in\n");
}

TEST_P(EitherClient, PutsAnsiblesSshArgsBeforeItsOtherSettings) {
  configure("User nobody-here", "other");
  add_host("a", {{"ansible_host", "127.0.0.1"},
                 {"ansible_port", free_port()},
                 {"ansible_ssh_args", fmt::format("-o Port={} -o User={} -o ControlMaster=auto -i {}", serve(),
                                                  trim(shell("id -un")), path("id"))},
                 {"ansible_ssh_common_args", "-o User=nor-here"}});
  EXPECT_EQ(run("echo in").out, "in\n");
}

TEST_P(EitherClient, LogsInWithTheAgent) {
  const Daemon agent({"ssh-agent", "-D", "-a", path("agent")});
  await_file("agent");
  shell("ssh-add ca id; rm id");
  configure("", "other");
  add_server("a", serve());
  EXPECT_EQ(run("echo in").out, "in\n");
}

TEST_P(EitherClient, PutsUpWithBannersAndTcsh) {
  write_file(path("banner"), "Authorised users only\n");
  add_server("a", serve("Banner " + path("banner") + "\nForceCommand echo hi >&2; printf 'Welcome @@\\nto'; " +
                        "exec tcsh -f -c \"$SSH_ORIGINAL_COMMAND\""));
  const Finished result = run("echo in");
  EXPECT_EQ(result.out + result.err, "in\n");
}

TEST_P(EitherClient, HealsACutOrSilentLink) {
  options.ssh.keepalive_timeout = 2s;
  add_server("a", serve(kTelling));
  for (const std::string signal : {"KILL", "STOP"}) {
    shell("rm -f go count");
    const Launch launch = begin(command(kHeld));
    const std::string sshd = read_file(path("sshd"));
    shell("kill -" + signal + " " + sshd + ": >go");
    EXPECT_EQ(finished(launch.claim).out, "before\nafter\n");
    EXPECT_EQ(read_file(path("count")), "x\n");
    if (signal == "STOP") shell("kill -KILL " + sshd);
  }
}

TEST_P(EitherClient, GivesUpOnAHostThatStaysAway) {
  options.ssh.reconnect_timeout = 500ms;
  const int port = serve(kTelling);
  add_server("a", port);
  const Launch unsent = command("true");
  const Launch launch = begin(command(kHeld));
  stop_servers();
  shell("kill -KILL $(cat sshd)");
  EXPECT_EQ(finished(launch.claim).how, How::out_of_reach);
  EXPECT_EQ(run(unsent).how, How::not_started);
  serve("", port);
  shell(": >go");
  EXPECT_EQ(run(again(launch)).out, "before\nafter\n");
}

TEST_P(EitherClient, QuotesALoginThatHangs) {
  options.ssh.connect_timeout = 5s;
  add_server("a", serve("ForceCommand echo home is not mounted >&2; cat >/dev/null"));
  EXPECT_THAT(refusal(), testing::AllOf(HasSubstr("no answer within 5s"), HasSubstr("home is not mounted")));
}

TEST_P(EitherClient, RetriesWhatMaxStartupsDrops) {
  const int port = serve("MaxStartups 2");
  for (int host = 0; host < 8; ++host) add_server(std::to_string(host), port);
  for (int host = 0; host < 8; ++host) fleet().send(Connect{std::to_string(host)});
  serve_until([&] { return news.size() == 8; });
  for (const Notice& notice : news) EXPECT_TRUE(std::holds_alternative<Connected>(notice));
  EXPECT_THAT(read_file(path("sshd0.log")), HasSubstr("MaxStartups"));
}

TEST_P(EitherClient, TheDiagnosticLogFollowsALinkAndHidesSecrets) {
  const CapturedLog log;
  options.secrets = {"hunter2"};
  options.ssh.max_handshakes = 1;
  options.ssh.keepalive_timeout = 5s;
  const int port = serve("ForceCommand echo motd hunter2 >&2; echo $PPID >$HOME/sshd; exec sh");
  for (const char* host : {"a", "b"}) add_server(host, port);
  for (const char* host : {"b", "a"}) fleet().send(Connect{host});
  serve_until([&] { return news.size() == 2; });
  const Launch launch = begin(command(kHeld));
  serve_until([&] { return contains(log.text(), "a: command slot1 (attempt 1) is still running after"); });
  shell("kill -KILL $(cat sshd)");
  serve_until([&] { return contains(log.text(), "a: link down"); });
  shell(": >go");
  finished(launch.claim);
  for (const char* words : {"a: waiting for its turn at 127.0.0.1", "a: connecting with", "a: on stderr: motd ***",
                            "a: connected after", "(attempt 1) is sent", "a: trying again in", "exited 0 after"}) {
    EXPECT_THAT(log.text(), HasSubstr(words));
  }
  EXPECT_THAT(log.text(), Not(HasSubstr("hunter2")));
}

TEST_F(Ssh, JumpsThroughOneAndTwoHosts) {
  const int target = serve();
  const int inner = serve(fmt::format("PermitOpen 127.0.0.1:{}", target));
  const int outer = serve(fmt::format("PermitOpen 127.0.0.1:{}", inner));
  add_server("a", target);
  configure(
      fmt::format("Host outer\nHostName localhost\nPort {}\nHost inner\nHostName 127.0.0.1\nPort {}\n"
                  "Host 127.0.0.1\nProxyJump outer,inner",
                  outer, inner));
  EXPECT_EQ(run("echo two").out, "two\n");
  EXPECT_THAT(read_file(path("sshd2.log")), HasSubstr("Accepted"));
  options.ssh.client = SshOptions::Client::libssh;
  crash();
  EXPECT_THAT(refusal(), HasSubstr("proxyjump"));

  options.ssh.client = SshOptions::Client::automatic;
  configure("");
  for (const int jump : {inner, outer}) {
    add_host("a", {{"ansible_ssh_host", "localhost"},
                   {"ansible_ssh_port", target},
                   {"ansible_ssh_common_args", fmt::format("-o 'HostName 127.0.0.1' -J 127.0.0.1:{}", jump)}});
    EXPECT_EQ(std::holds_alternative<Connected>(connect()), jump == inner);
  }
}

// Red Hat's crypto policies set this for the whole system.
TEST_P(EitherClient, HonoursRequiredRsaSize) {
  shell("rm host; ssh-keygen -q -t rsa -b 1024 -N '' -f host");
  trust("lab " + read_file(path("host.pub")));
  add_server("a", serve());
  EXPECT_EQ(run("echo short").out, "short\n");
  configure("RequiredRSASize 2048");
  EXPECT_THAT(refusal(), testing::AnyOf(HasSubstr("Invalid key length"), HasSubstr("Failed to verify server hostkey")));
}

TEST_F(Ssh, HonoursCertificatesAndRevocation) {
  shell("ssh-keygen -q -s ca -I me -n $(id -un) id.pub; ssh-keygen -q -s ca -I lab -h -n lab host.pub; : >authorized");
  add_server("a",
             serve(fmt::format("TrustedUserCAKeys {}\nHostCertificate {}", path("ca.pub"), path("host-cert.pub"))));
  EXPECT_EQ(run("echo user").out, "user\n");
  trust("@cert-authority lab " + read_file(path("ca.pub")));
  EXPECT_EQ(run("echo host").out, "host\n");
  shell("rm id-cert.pub; cp id.pub authorized");
  trust("lab " + read_file(path("host.pub")) + "@revoked * " + read_file(path("host.pub")));
  EXPECT_THAT(refusal(), HasSubstr("revoked"));
  EXPECT_EQ(std::get<Unreachable>(connect()).cause, Unreachable::Cause::revoked_key);
}

TEST_F(Ssh, FallsBackOnTheSystemClient) {
  add_server("a", serve("KexAlgorithms sntrup761x25519-sha512@openssh.com"));
  configure("KexAlgorithms sntrup761x25519-sha512@openssh.com,curve25519-sha256");
  EXPECT_EQ(run("echo in").out, "in\n");
}

TEST_F(Ssh, SharedSettingsAreThoseThatSshGivesEachHost) {
  write_file(path("included"), "Host n?5\n  Port 2205\nHost c*\n  HostName c1\n");
  const std::string plain = fmt::format("Include {}\nHost n* !n13\n  HostName %h.colo\n  User ops\n", path("incl*"));
  for (const auto& [config, most_lookups] : {std::pair{plain, 6}, {plain + "Match host n12.colo\n  Port 12\n", 99}}) {
    write_file(path("ssh_config"), config);
    SettingsResolver resolver(options.ssh);
    for (const std::string name : {"n11", "n12", "n13", "n14", "n15", "n25", "c1", "c2", "c3", "x1", "x2", "N16"}) {
      const Settings settings = *resolver.resolve({name, Value::Map{}});
      EXPECT_EQ(fmt::format("user {}\nhostname {}\nport {}\n", settings.user, settings.hostname, settings.port),
                shell("ssh -G -F ssh_config " + name + " | grep -E '^(user|hostname|port) '"));
    }
    EXPECT_LE(resolver.lookups(), most_lookups + 1);
  }
}

TEST_F(Ssh, RefusesVariablesThatCannotBeUsed) {
  for (const auto& [name, value] : {std::pair{"ansible_port", "ssh"},
                                    {"ansible_host", "{{ address }}"},
                                    {"ansible_connection", "winrm"},
                                    {"ansible_ssh_extra_args", "-o 'open"}}) {
    add_host("a", {{name, value}});
    EXPECT_THAT(refusal(), HasSubstr(name));
  }
}

}  // namespace
}  // namespace migrate::remote
