#pragma once

#include <optional>
#include <string>

#include "steps/common/procedure.hpp"

// What data.copy asks of its program on the hosts, which starts in lead.py.
namespace migrate::steps::data {

// Under sudo. All are empty where the SSH account copies for itself.
struct Accounts {
  std::string login;   // has the SSH key, which root and the owner may lack
  std::string reader;  // empty for root
  std::string writer;
};

bool is_bucket(std::string_view place);
bool is_final(const Params& params);
std::string tool_of(const Params& params);
bool checks_early(const Params& params);  // a bulk pass, for what would fail the final one

// The host that leads the pass. A bucket is read from where it is copied to.
std::string lead_of(const Context& context);
// The name of the file that marks the target folder during a pass.
std::string mark_of(const Context& context);
Words as_user(const std::string& user, const Words& command);

// `target_folder` is what that folder is known by on any host, so that a record outlives a change of hosts.
Command pass_command(const Context& context, const Accounts& accounts, const std::string& target_folder);

}  // namespace migrate::steps::data
