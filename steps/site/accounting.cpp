#include "steps/site/accounting.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/pattern.hpp"
#include "base/text.hpp"
#include "steps/common/procedure.hpp"
#include "steps/common/sections.hpp"
#include "steps/site/accounting.sh.hpp"

namespace migrate::steps::site {
namespace {

using slurm::value_of;

Result<Names> lines_of(const Sections& sections, std::string_view name, std::string_view tool) {
  const auto text = sections.output(name, tool);
  if (!text) return text.error();
  Names lines;
  for (const auto line : split_lines(trim(*text))) lines.emplace_back(trim(line));
  if (lines.empty()) return Error{fmt::format("{} printed no {}", tool, name)};
  return lines;
}

Names names_in(std::string_view list) {
  Names names;
  for (const auto name : split(list, ','))
    if (!name.empty()) names.emplace_back(name);
  return names;
}

// sinfo gives a line for each state that some of a partition's nodes are in.
void add_partition(const std::vector<std::string_view>& fields, Accounting& accounting) {
  static const Pattern takes_jobs(R"(\A(idle|mixed|allocated|completing|planned)[~#+-]?\z)");
  if (fields.empty()) return;
  const std::string name(fields.front());
  if (!has(accounting.partitions, name)) accounting.partitions.push_back(name);
  if (fields.size() != 3 || fields[1] != "up" || !takes_jobs.found_in(fields[2])) accounting.closed.push_back(name);
}

void judge_partitions(const Accounting& accounting, const Names& partitions, Absences& absences) {
  for (const auto& partition : partitions)
    absences.require(
        has(accounting.partitions, partition),
        {"", fmt::format("there is no partition {}; sinfo lists {}", partition, first_few(accounting.partitions)),
         "Name its counterpart in `mapping.partitions`, or add it to slurm.conf.", false});
}

// The database keeps names in lower case.
void judge_association(const Accounting& accounting, const slurm::Options& options, const std::string& user,
                       Absences& absences) {
  const std::string account = to_lower(value_of(options, "account"));
  const Names partitions = names_in(value_of(options, "partition"));
  std::vector<Association> own;
  std::ranges::copy_if(accounting.associations, std::back_inserter(own), [&](const Association& one) {
    return to_lower(one.user) == to_lower(user) && (account.empty() || one.account == account) &&
           (one.partition.empty() || partitions.empty() || has(partitions, one.partition));
  });
  if (!account.empty()) {
    absences.require(std::ranges::count(accounting.associations, account, &Association::account) > 0,
                     {account, fmt::format("there is no account {}", account),
                      quoted({"sacctmgr", "-i", "add", "account", account})});
    absences.require(!own.empty(), {account, fmt::format("user {} is not in account {}", user, account),
                                    quoted({"sacctmgr", "-i", "add", "user", user, "account=" + account})});
  }
  for (const auto& qos : names_in(to_lower(value_of(options, "qos")))) {
    absences.require(has(accounting.qos, qos),
                     {qos, fmt::format("there is no QOS {}", qos), quoted({"sacctmgr", "-i", "add", "qos", qos})});
    // A new association has `normal`. Without an account, only sbatch can tell which association applies.
    if (account.empty() || (own.empty() && qos == "normal")) continue;
    absences.require(std::ranges::any_of(own, [&](const Association& one) { return has(one.qos, qos); }),
                     {qos, fmt::format("user {} may not use QOS {} in account {}", user, qos, account),
                      quoted({"sacctmgr", "-i", "modify", "user", "where", "name=" + user, "account=" + account, "set",
                              "qos+=" + qos})});
  }
}

}  // namespace

Command accounting_command() {
  return {
      .key = "accounting", .script = sectioned(embedded::steps_site_accounting_sh), .timeout = std::chrono::minutes(5)};
}

Result<Accounting> read_accounting(const CommandResult& result) {
  const auto sections = Sections::read(result, "the survey of Slurm");
  if (!sections) return sections.error();
  const auto partitions = lines_of(*sections, "partitions", "sinfo");
  if (!partitions) return partitions.error();
  const auto storage = lines_of(*sections, "storage", "scontrol");
  if (!storage) return storage.error();
  Accounting accounting{.has_database = storage->front() == "accounting_storage/slurmdbd"};
  for (const auto& line : *partitions) add_partition(split_words(line), accounting);
  if (!accounting.has_database) return accounting;

  const auto associations = lines_of(*sections, "associations", "sacctmgr");
  if (!associations) return associations.error();
  for (const auto& line : *associations) {
    const auto fields = split(line, '|');
    if (fields.size() != 4) return Error{"sacctmgr printed a line that cannot be read: " + excerpt_of(line)};
    accounting.associations.push_back(
        {std::string(fields[0]), std::string(fields[1]), std::string(fields[2]), names_in(fields[3])});
  }
  const auto qos = lines_of(*sections, "qos", "sacctmgr");
  if (!qos) return qos.error();
  accounting.qos = *qos;
  return accounting;
}

bool is_partly_closed(const Accounting& accounting, const slurm::JobRecord& job) {
  return std::ranges::any_of(job.components, [&](const slurm::Options& options) {
    const Names partitions = names_in(value_of(options, "partition"));
    return std::ranges::any_of(accounting.closed,
                               [&](const auto& name) { return partitions.empty() || has(partitions, name); });
  });
}

void judge_accounting(const Accounting& accounting, const slurm::JobRecord& job, Absences& absences) {
  for (const auto& options : job.components) {
    judge_partitions(accounting, names_in(value_of(options, "partition")), absences);
    if (accounting.has_database) {
      judge_association(accounting, options, job.owner.name, absences);
      continue;
    }
    for (const auto& [option, part] : Variables{{"account", "accounts"}, {"qos", "qos"}}) {
      const std::string name = value_of(options, option);
      if (name.empty() || (option == "qos" && name == "normal")) continue;
      absences.require(
          false, {name, fmt::format("this cluster has no accounting, and so no {} {}", option, name),
                  fmt::format("Set up slurmdbd, or drop it: `mapping: {{{}: {{{}: null}}}}`.", part, name), false});
    }
  }
}

}  // namespace migrate::steps::site
