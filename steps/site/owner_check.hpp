#pragma once

#include <optional>
#include <string>
#include <vector>

#include "steps/framework/kind.hpp"
#include "steps/site/absence.hpp"
#include "steps/slurm/relocation.hpp"

// Whether a host has a job's owner as the old cluster had them, and the files that their jobs name.
namespace migrate::steps::site {

struct NeededPath {
  enum class Use { workdir, logs, named };
  std::string path;
  std::string before;  // on the old cluster; empty where it has no counterpart there
  Use use = Use::named;
};

struct OwnerNeeds {
  slurm::Owner owner;  // with the name on the new cluster
  bool is_renamed = false;
  std::vector<NeededPath> paths;
};

// One for each owner. What the migration itself will copy is left out.
std::vector<OwnerNeeds> needs_of(const slurm::Relocation& relocation);

Command owner_command(const OwnerNeeds& needs, const std::string& host);
std::optional<Error> judge_owner(const OwnerNeeds& needs, const std::string& host, const CommandResult& result,
                                 Absences& absences);

// The file that holds an image; nothing for one in a registry.
std::optional<std::string> image_file(const std::string& image);

}  // namespace migrate::steps::site
