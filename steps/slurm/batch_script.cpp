#include "steps/slurm/batch_script.hpp"

#include <algorithm>
#include <utility>

#include "base/files.hpp"
#include "base/pattern.hpp"
#include "base/text.hpp"

namespace migrate::steps::slurm {
namespace {

class ShellReader {
 public:
  explicit ShellReader(std::string_view script) : rest_(script) {}

  std::vector<Names> read() {
    while (!rest_.empty()) take_next();
    end_command();
    return std::move(commands_);
  }

 private:
  std::string_view take(std::size_t count) {
    const auto taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  void take_next() {
    const char next = rest_.front();
    const bool redirects = word_.ends_with('>') || word_.ends_with('<') || rest_.starts_with("&>");
    if (next == '\\') {
      if (const auto escaped = take(2).substr(1); escaped != "\n") word_ += escaped;
    } else if (next == '\'' || next == '"') {
      take_quoted(next);
    } else if (next == '#' && word_.empty()) {
      take(rest_.find('\n'));
    } else if (rest_.starts_with("<<")) {
      take_here_mark();
    } else if (next == '\n' || next == ';' || (next == '&' && !redirects) || rest_.starts_with("||")) {
      take(rest_.starts_with("||") ? 2 : 1);
      end_command();
      if (next == '\n') skip_here_document();
    } else if (next == ' ' || next == '\t' || next == '\r') {
      take(1);
      end_word();
    } else {
      word_ += take(1);
    }
  }

  void take_quoted(char quote) {
    take(1);
    while (!rest_.empty() && rest_.front() != quote) word_ += take(quote == '"' && rest_.front() == '\\' ? 2 : 1);
    take(1);
  }

  void take_here_mark() {
    static const Pattern mark(R"(\A<<-?[ \t]*['"\\]?([A-Za-z_]\w*)['"]?)");
    const auto found = mark.search(rest_);
    if (found) here_mark_ = (*found)[1];
    take(found ? found->front().size() : rest_.find_first_not_of('<'));
  }

  void skip_here_document() {
    while (!here_mark_.empty() && !rest_.empty()) {
      if (trim(take(rest_.find('\n'))) == here_mark_) here_mark_ = {};
      take(1);
    }
  }

  void end_word() {
    if (!word_.empty()) words_.push_back(std::exchange(word_, {}));
  }

  void end_command() {
    static const Pattern function(R"(\A(?:function [\w-]+|[\w-]+ ?\(\)))");
    end_word();
    Names words = std::exchange(words_, {});
    if (words.empty()) return;
    const bool begins_function = function.found_in(join(words, " "));
    if (begins_function || in_function_) {
      braces_ += std::ranges::count_if(words, [](const auto& word) { return word == "{" || word.ends_with("){"); });
      braces_ -= std::ranges::count(words, "}");
      in_function_ = braces_ > 0 || (begins_function && !has(words, "}"));
      return;
    }
    commands_.push_back(std::move(words));
  }

  std::string_view rest_;
  std::string_view here_mark_;  // ends the here-document that begins on the next line
  std::string word_;
  Names words_;
  bool in_function_ = false;
  std::ptrdiff_t braces_ = 0;
  std::vector<Names> commands_;
};

// Less the shell's own words and the variables that are set before it. Empty when it only sets variables.
Names without_preamble(Names words) {
  static const Pattern preamble(R"(\A(?:(?:if|then|else|elif|while|until|do|time|!|\{|\()\z|\w+\+?=))");
  words.erase(words.begin(), std::ranges::find_if_not(words, [](const auto& word) { return preamble.found_in(word); }));
  return words;
}

bool is_harmless(const Names& words) {
  static const auto harmless = split_words(
      "echo printf date hostname true false : wait exit return sleep cd export unset set trap test [ [[ "
      "fi done esac for case } ) break continue deactivate conda module nvidia-smi sacct seff");
  return words.empty() || has(harmless, words.front());
}

bool launches(const Names& words) {
  static const Pattern launcher(
      R"(\A(?:srun|torchrun|mpirun|mpiexec|deepspeed|accelerate|apptainer|singularity|python[\d.]*)\z)");
  return std::ranges::any_of(words, [](const auto& word) { return launcher.found_in(file_name(word)); });
}

// How many of its arguments the job's processes have too.
std::ptrdiff_t likeness(const Names& words, const Names& running) {
  return std::ranges::count_if(words, [&](const auto& word) { return has(running, word); });
}

}  // namespace

std::vector<Names> commands_in(std::string_view script) {
  static const Pattern shell(R"(\A#!.*\b(?:ba|da|z|k)?sh\b)");
  return shell.found_in(script) ? ShellReader(script).read() : std::vector<Names>{};
}

Names commands_after_training(std::string_view script, const Names& running) {
  std::vector<Names> commands;
  for (Names& words : commands_in(script))
    if (Names own = without_preamble(std::move(words)); !is_harmless(own)) commands.push_back(std::move(own));
  const auto trains = std::ranges::max_element(
      commands, {}, [&](const Names& words) { return std::pair(likeness(words, running), launches(words)); });
  if (trains == commands.end() || trains->front() == "exec") return {};
  if (likeness(*trains, running) == 0 && !launches(*trains)) return {};
  Names after;
  for (auto command = std::next(trains); command != commands.end(); ++command) after.push_back(join(*command, " "));
  return after;
}

bool removes_files(std::string_view command) {
  static const Pattern removal(R"((?:^|[ /])(?:rm|mv|shred|--?delete[\w-]*|--remove-source-files)(?: |$))");
  return removal.found_in(command);
}

}  // namespace migrate::steps::slurm
