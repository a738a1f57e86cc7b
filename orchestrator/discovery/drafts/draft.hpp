#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/lists.hpp"

namespace migrate::discovery {

// A place in a draft that a person must look at.
struct Mark {
  enum class Kind {
    to_decide,  // only a person knows the value
    guessed,
    odd,  // a host is not as the others are, or could not be read
  };
  Kind kind = Kind::guessed;
  int line = 0;
  std::string key;  // that the line sets; empty for a comment alone
  std::string text;
};
std::string_view label_of(Mark::Kind kind);  // as the drafts spell it

// A file whose comments start with #. A mark's words may be a host's: they stay within their comment.
class Draft {
 public:
  explicit Draft(std::string name) : name_(std::move(name)) {}

  void add(std::string_view lines = "");
  // Each writes a comment, and then the lines that it is about, if any.
  void to_decide(std::string_view what, std::string_view lines = "") { mark(Mark::Kind::to_decide, what, lines); }
  void guessed(std::string_view why, std::string_view lines = "") { mark(Mark::Kind::guessed, why, lines); }
  void odd(std::string_view what, std::string_view lines = "") { mark(Mark::Kind::odd, what, lines); }
  // One mark for each oddity, with its hosts folded. The rarest share a mark.
  using HostsByOddity = std::map<std::string, Names>;
  void odd_hosts(const HostsByOddity& oddities);

  const std::string& name() const { return name_; }
  const std::string& text() const { return text_; }
  const std::vector<Mark>& marks() const { return marks_; }

 private:
  void mark(Mark::Kind kind, std::string_view words, std::string_view lines);

  std::string name_;
  std::string text_;
  int lines_ = 0;
  std::vector<Mark> marks_;
};

// A YAML scalar that a runbook reads back as this very text, which must be UTF-8.
std::string yaml_text(std::string_view text);
std::string yaml_list(const Names& texts);

}  // namespace migrate::discovery
