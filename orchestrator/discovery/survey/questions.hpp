#pragma once

#include <map>
#include <string>
#include <vector>

#include "orchestrator/discovery/facts.hpp"

// What a host is asked, and what its answers mean. Every question only reads.
namespace migrate::discovery {

struct Question {
  Host host;
  std::string topic;   // "machine"
  std::string script;  // for `sh`, with all its values
  Duration time_limit{0};
};
using Answer = Result<std::string, Silence>;

enum class Account { own, root };

Question ask_for_greeting(const Host& host);

Question ask_about_sudo(const Host& host);
bool read_sudo(const Answer& answer);

Question ask_about_machine(const Host& host);
Result<Machine, Silence> read_machine(const Answer& answer);

Question ask_about_slurm(const Host& login, Account account);
Result<steps::slurm::Cluster> read_slurm(const Answer& answer);
// Only those that are one node's own, and not its name.
std::map<std::string, std::string> read_addresses(const Answer& answer);

Question ask_for_batch_scripts(const Host& login, Account account, const Names& job_ids);
std::map<std::string, std::string> read_batch_scripts(const Answer& answer);  // by id; those that could be read

// The queries are those of steps/ib/survey.sh.
Question ask_the_fabric(const Host& host, Account account, const steps::ib::LocalPort& port, const Names& queries);
steps::ib::Survey read_fabric_survey(const Answer& answer);

// Whether text may be given to ssh, and written in an inventory, as it is.
bool is_plain_name(std::string_view text);

}  // namespace migrate::discovery
