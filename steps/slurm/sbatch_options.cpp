#include "steps/slurm/sbatch_options.hpp"

#include <algorithm>
#include <map>

#include "base/files.hpp"
#include "base/shell_words.hpp"
#include "base/text.hpp"

namespace migrate::steps::slurm {
namespace {

constexpr std::string_view kDirective = "#SBATCH";

// As in Slurm 22.05 to 25.11. These take no value, or only one that is attached.
const std::vector<std::string_view> kSwitches = split_words(
    "consolidate-segments contiguous exclusive get-user-env hold ignore-pbs nice no-kill no-requeue oom-kill-step "
    "overcommit oversubscribe parsable propagate quiet reboot requeue resv-ports spread-job spread-segments stepmgr "
    "test-only use-min-nodes verbose wait");
const std::vector<std::string_view> kWithValue = split_words(
    "account acctg-freq array batch bb bbf begin chdir cluster-constraint clusters comment constraint container "
    "container-id context core-spec cores-per-socket cpu-freq cpus-per-gpu cpus-per-task deadline delay-boot "
    "dependency distribution error exclude export export-file extra extra-node-info gid gpu-bind gpu-freq gpus "
    "gpus-per-node gpus-per-socket gpus-per-task gres gres-flags hint input job-name kill-on-invalid-dep licenses "
    "mail-type mail-user mcs-label mem mem-bind mem-per-cpu mem-per-gpu mincpus network nodefile nodelist nodes ntasks "
    "ntasks-per-core ntasks-per-gpu ntasks-per-node ntasks-per-socket open-mode output partition power prefer priority "
    "profile qos reservation segment signal sockets-per-node switches thread-spec threads-per-core time time-min tmp "
    "tres-bind tres-per-task uid wait-all-nodes wckey wrap");
const std::map<char, std::string> kShortNames{{'A', "account"},  {'a', "array"},      {'B', "extra-node-info"},
                                              {'b', "begin"},    {'C', "constraint"}, {'c', "cpus-per-task"},
                                              {'D', "chdir"},    {'d', "dependency"}, {'e', "error"},
                                              {'F', "nodefile"}, {'G', "gpus"},       {'H', "hold"},
                                              {'i', "input"},    {'J', "job-name"},   {'k', "no-kill"},
                                              {'L', "licenses"}, {'M', "clusters"},   {'m', "distribution"},
                                              {'N', "nodes"},    {'n', "ntasks"},     {'O', "overcommit"},
                                              {'o', "output"},   {'p', "partition"},  {'Q', "quiet"},
                                              {'q', "qos"},      {'S', "core-spec"},  {'s', "oversubscribe"},
                                              {'t', "time"},     {'v', "verbose"},    {'W', "wait"},
                                              {'w', "nodelist"}, {'x', "exclude"}};
const std::vector<Names> kAlternatives{
    {"mem", "mem-per-cpu", "mem-per-gpu"}, {"requeue", "no-requeue"}, {"exclusive", "oversubscribe"}};

// sbatch accepts any start of a name that only one option has. A plugin's option keeps the name that it was given.
std::string full_name(std::string_view name) {
  if (name == "tasks-per-node") return "ntasks-per-node";
  if (name == "cluster") return "clusters";
  Names matches;
  for (const auto* known : {&kSwitches, &kWithValue})
    for (const auto candidate : *known)
      if (candidate.starts_with(name)) matches.emplace_back(candidate);
  return matches.size() == 1 ? matches.front() : std::string(name);
}

bool is_option(std::string_view word) { return word.size() > 1 && word.front() == '-' && word != "--"; }

// The options in one word: "--time=5", "-N2", or "-HQp", whose last still lacks its value.
Options options_in(const std::string& word) {
  if (word.starts_with("--")) {
    const auto equals = word.find('=');
    if (equals == std::string::npos) return {{full_name(word.substr(2)), std::nullopt}};
    return {{full_name(word.substr(2, equals - 2)), word.substr(equals + 1)}};
  }
  Options options;
  for (std::size_t at = 1; at < word.size() && kShortNames.contains(word[at]); ++at) {
    Option& option = options.emplace_back(Option{kShortNames.at(word[at]), std::nullopt});
    if (at + 1 == word.size() || (has(kSwitches, option.name) && option.name != "no-kill")) continue;
    option.value = word.substr(at + 1);
    break;
  }
  return options;
}

bool awaits_value(const Options& options) {
  return !options.empty() && !options.back().value && has(kWithValue, options.back().name);
}

void add_word(Options& options, const std::string& word) {
  if (awaits_value(options)) {
    options.back().value = word;
  } else if (is_option(word)) {
    append(options, options_in(word));
  } else if (!options.empty() && word != "--" && !has(kSwitches, options.back().name)) {
    auto& value = options.back().value;
    value = value ? *value + " " + word : word;
  }
}

// The script may have been named by a relative path, and its path may hold spaces.
bool begins_path(std::string_view word, std::string_view path) {
  return !path.empty() && contains("/" + std::string(path) + " ", "/" + file_name(word) + " ");
}

struct DirectiveLine {
  std::size_t index = 0;
  bool starts_component = false;
  Options options;
};

std::vector<DirectiveLine> directive_lines(const std::vector<std::string_view>& lines) {
  std::vector<DirectiveLine> found;
  for (std::size_t index = 0; index < lines.size(); ++index) {
    const auto text = trim(lines[index]);
    if (!text.empty() && !text.starts_with('#')) break;
    if (!lines[index].starts_with(kDirective)) continue;
    const Names words = shell_words(text.substr(kDirective.size()), Hash::starts_comment).value_or(Names{});
    const std::string first = words.empty() ? "" : to_lower(words.front());
    found.push_back({index, first == "hetjob" || first == "packjob", read_options(words)});
  }
  return found;
}

std::string text_of(const DirectiveLine& line) {
  std::string text = std::string(kDirective) + (line.starts_component ? " hetjob" : "");
  for (const auto& option : line.options)
    text += " --" + option.name + (option.value ? "=" + shell_quote(*option.value) : "");
  return text;
}

}  // namespace

std::string Option::word() const { return "--" + name + (value ? "=" + *value : ""); }

Options read_options(const Names& words) {
  Options options;
  for (const auto& word : words) add_word(options, word);
  return options;
}

Names words_of(const Options& options) {
  Names words;
  for (const auto& option : options) words.push_back(option.word());
  return words;
}

bool has_option(const Options& options, std::string_view name) { return has(names_of(options), name); }

std::string value_of(const Options& options, std::string_view name) {
  std::string value;
  for (const auto& option : options)
    if (option.name == name) value = option.value.value_or("");
  return value;
}

void drop_option(Options& options, std::string_view name) {
  std::erase_if(options, [&](const Option& option) { return option.name == name; });
}

bool are_alternatives(std::string_view name, std::string_view other) {
  return name == other ||
         std::ranges::any_of(kAlternatives, [&](const Names& names) { return has(names, name) && has(names, other); });
}

void set_option(Options& options, Option option) {
  std::erase_if(options, [&](const Option& earlier) { return are_alternatives(earlier.name, option.name); });
  options.push_back(std::move(option));
}

SubmitLine read_submit_line(std::string_view line, std::string_view script_path) {
  const auto words = split_words(line);
  SubmitLine read{.components = {{}}};
  std::size_t at = 1;
  for (; at < words.size(); ++at) {
    Options& options = read.components.back();
    const bool stands_alone = !awaits_value(options) && !is_option(words[at]);
    if (stands_alone && begins_path(words[at], script_path)) break;
    if (stands_alone && words[at] == ":") {
      read.components.emplace_back();
    } else {
      add_word(options, std::string(words[at]));
    }
  }
  while (at < words.size() && !script_path.ends_with(file_name(words[at]))) ++at;
  for (++at; at < words.size(); ++at) read.arguments.emplace_back(words[at]);
  return read;
}

std::vector<Options> read_directives(std::string_view script) {
  std::vector<Options> components(1);
  for (const auto& line : directive_lines(split(script, '\n'))) {
    if (line.starts_component) components.emplace_back();
    append(components.back(), line.options);
  }
  return components;
}

std::string edit_directives(std::string_view script, const std::function<void(Options&)>& edit) {
  const auto lines = split(script, '\n');
  Names edited(lines.begin(), lines.end());
  for (auto& line : directive_lines(lines)) {
    const Options before = line.options;
    edit(line.options);
    if (line.options == before) continue;
    const bool is_void = line.options.empty() && !line.starts_component;
    edited[line.index] = is_void ? "#" + edited[line.index] : text_of(line);
  }
  return join(edited, "\n");
}

}  // namespace migrate::steps::slurm
