#include "runbooks/load/load.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/files.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "base/yaml_parser.hpp"
#include "runbooks/load/phase.hpp"
#include "runbooks/load/unknown_variables.hpp"
#include "runbooks/model/nobody.hpp"

namespace migrate::load {
namespace {

SshOptions read_ssh(const Record& record) {
  SshOptions ssh;
  if (const std::string path = record.path("config"); !path.empty()) {
    if (!path_exists(path)) record.error("config", fmt::format("there is no file {}", path));
    ssh.config = absolute_path(path);
  }
  if (record.text("client") == "libssh") ssh.client = SshOptions::Client::libssh;
  if (record.text("client") == "openssh") ssh.client = SshOptions::Client::openssh;
  ssh.max_handshakes = record.count("max_handshakes").value_or(ssh.max_handshakes);
  for (const auto& [key, timeout] :
       {std::pair{"connect_timeout", &ssh.connect_timeout}, {"keepalive_timeout", &ssh.keepalive_timeout}}) {
    *timeout = record.parsed(key, parse_duration).value_or(*timeout);
    if (*timeout == Duration(0)) record.error(key, fmt::format("'{}' cannot be zero", key));
  }
  ssh.reconnect_timeout = record.parsed("reconnect_timeout", parse_duration).value_or(ssh.reconnect_timeout);
  return ssh;
}

Secret read_secret(const Record& record) {
  if (record.has("env") == record.has("file") && !record.broken) {
    record.diagnostics().error(record.place, "a secret comes from either 'env' or 'file'",
                               "Write {env: VARIABLE} or {file: PATH}, never the secret itself.");
  }
  if (record.has("file")) return {record.name, Secret::Source::file, absolute_path(record.path("file"))};
  return {record.name, Secret::Source::env, record.text("env")};
}

Result<std::string> parse_public_key(std::string_view text) {
  static const Pattern key(R"(\A((?:ssh|ecdsa|sk)-[\w@.-]+)\s+(AAAA[A-Za-z0-9+/]+=*)(?:\s.*)?\z)");
  if (trim(text).empty()) return std::string();
  const auto parts = key.search(trim(text));
  if (!parts) return Error{"expected the line of a .pub file, such as ssh-ed25519 AAAA..."};
  return fmt::format("{} {}", (*parts)[1], (*parts)[2]);
}

Person read_person(const Record& record) {
  return {record.name, record.text("login").empty() ? record.name : record.text("login"),
          record.parsed("key", parse_public_key).value_or("")};
}

Layer read_layer(const Record& record, const Declared& people) {
  Layer layer{.name = record.name,
              .title = record.text("title"),
              .scope = record.text("scope"),
              .provider = record.text("provider"),
              .escalation = record.text("escalation"),
              .returns = record.text("returns"),
              .receiver = record.text("receiver"),
              .cloud_owner = record.text("cloud_owner")};
  for (const std::string& name : record.texts("people")) {
    if (is_nobody(name) || has(layer.people, name)) continue;
    people.require(name, record.place_of("people"), record.diagnostics());
    layer.people.push_back(name);
  }
  return layer;
}

Declared declare(const Record& top, std::string_view key, std::string what) {
  Declared declared{std::move(what), fmt::format("Declare it under '{}'.", key), {}, !top.is_broken(key)};
  for (const Record& record : top.records(key)) declared.names.push_back(record.name);
  return declared;
}

}  // namespace

std::optional<Draft> load_runbook(const Source& source, Diagnostics& diagnostics) {
  // Apart, because 64 copies of the class of all letters take longer to compile than a runbook takes to load.
  static const Pattern folder_name(R"(\A[\pL\pN_][\pL\pN_.-]*\z)");
  static const Pattern short_enough(R"(\A.{1,64}\z)");
  const std::optional<YamlNode> root = parse_yaml(source, diagnostics);
  if (!root) return std::nullopt;
  const std::size_t earlier_errors = diagnostics.errors().size();
  Loading loading{source->path, Variables(root->find("vars"), diagnostics), diagnostics};
  // Without one of their files the variables have their defaults, and whatever else looks wrong may be right.
  if (diagnostics.errors().size() > earlier_errors) return std::nullopt;
  Draft draft;
  Runbook& runbook = draft.runbook;
  loading.variables.check_all();
  const Record top(*root, runbook_section(), loading);

  runbook.name = top.text("name");
  if (!top.data("name").is_null() && !(folder_name.found_in(runbook.name) && short_enough.found_in(runbook.name))) {
    top.error("name", fmt::format("'{}' cannot be a migration's name, which is also a folder's", runbook.name),
              "Use up to 64 letters, digits, '.', '_' and '-'. Longer words go in 'title'.");
  }
  runbook.title = top.text("title");
  runbook.inventory = top.path("inventory");
  runbook.inventory_place = top.place_of("inventory");
  draft.inventory_read = !top.is_broken("inventory");
  if (const Record* ssh = top.record("ssh")) runbook.ssh = read_ssh(*ssh);
  for (const Record& secret : top.records("secrets")) runbook.secrets.push_back(read_secret(secret));
  draft.all_secrets_read = !top.is_broken("secrets");
  for (const Record& person : top.records("people")) runbook.people.push_back(read_person(person));
  const Declared people = declare(top, "people", "person");
  for (const Record& layer : top.records("owners")) runbook.owners.push_back(read_layer(layer, people));
  runbook.require_signatures = top.text("signatures") == "required";
  runbook.concurrent = top.flag("concurrent");
  runbook.notify = top.text("notify");
  read_phases(top, declare(top, "owners", "layer"), source->path, draft);
  // A part that could not be read has looked nothing up.
  if (draft.all_steps_read)
    runbook.warnings = check_variables(top.record("check_vars"), loading.variables, diagnostics);
  return draft;
}

}  // namespace migrate::load
