#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/lists.hpp"

// sbatch's options, wherever they are written: on its command line, or in a script's #SBATCH lines.
namespace migrate::steps::slurm {

struct Option {
  std::string name;  // the long one, without its dashes
  std::optional<std::string> value;

  std::string word() const;  // "--partition=train"
  bool operator==(const Option&) const = default;
};

using Options = std::vector<Option>;

// Short and abbreviated options get their long names. A word that is no option continues the value before it.
Options read_options(const Names& words);
Names words_of(const Options& options);

bool has_option(const Options& options, std::string_view name);
std::string value_of(const Options& options, std::string_view name);  // of its last use; empty when absent
void drop_option(Options& options, std::string_view name);
// Replaces its earlier uses, and the options that sbatch refuses beside it.
void set_option(Options& options, Option option);
bool are_alternatives(std::string_view name, std::string_view other);  // also a name and itself

struct SubmitLine {
  std::vector<Options> components;  // more than one where `:` separates those of a heterogeneous job
  Names arguments;                  // the script's
};

// Slurm keeps the command line without its quotes, so the script's path is needed to find where the options end.
SubmitLine read_submit_line(std::string_view line, std::string_view script_path);

// The #SBATCH lines before the script's first command, for each component.
std::vector<Options> read_directives(std::string_view script);
// Keeps the number of lines, and the text of each line whose options `edit` leaves as they are.
std::string edit_directives(std::string_view script, const std::function<void(Options&)>& edit);

}  // namespace migrate::steps::slurm
