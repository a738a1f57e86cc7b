#include "steps/trainers/recognition.hpp"

#include <algorithm>
#include <set>

#include "base/lists.hpp"
#include "base/pattern.hpp"
#include "base/shell_words.hpp"
#include "steps/trainers/shipped.hpp"

namespace migrate::steps::trainers {
namespace {

bool fits(const Profile& profile, std::string_view script) {
  return std::ranges::any_of(profile.commands, [&](const std::string& expression) {
    const auto pattern = Pattern::compile(expression);
    return pattern && pattern->found_in(script);
  });
}

std::string unquoted(std::string_view word) {
  const auto words = shell_words(word, Hash::is_text);
  return words && words->size() == 1 ? words->front() : "";
}

std::optional<std::string> folder_in(std::string_view script, const Profile& profile) {
  static const Pattern shell_word(R"re((?:"[^"\n]*"|'[^'\n]*'|\\.|[^\s"'\\;&|()])+)re");
  const auto words = shell_word.search_all(script);
  std::set<std::string> folders;
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::string_view word = words[i].front();
    const std::size_t equals = word.find('=');
    if (!has(profile.checkpoint.folder_flags, word.substr(0, equals))) continue;
    if (equals != std::string_view::npos) {
      folders.insert(unquoted(word.substr(equals + 1)));
    } else if (i + 1 < words.size()) {
      folders.insert(unquoted(words[i + 1].front()));
    }
  }
  if (folders.size() != 1) return std::nullopt;
  const std::string& folder = *folders.begin();
  if (folder.empty() || folder.find_first_of("$`~\\*{") != std::string::npos) return std::nullopt;
  return folder;
}

}  // namespace

std::optional<Recognised> recognise(std::string_view script, const std::vector<Profile>& profiles) {
  static const Pattern comment(R"((^|[ \t])#.*$)");
  const std::string code = comment.erased_from(script);
  std::vector<const Profile*> own;
  std::vector<const Profile*> shipped;
  for (const Profile& profile : profiles) {
    if (fits(profile, code)) (shipped_profiles().find(profile.name) == nullptr ? own : shipped).push_back(&profile);
  }
  const auto& fitting = own.empty() ? shipped : own;
  if (fitting.size() != 1) return std::nullopt;
  return Recognised{.trainer = fitting.front()->name, .folder = folder_in(code, *fitting.front())};
}

}  // namespace migrate::steps::trainers
