#pragma once

#include <memory>
#include <string>
#include <vector>

namespace migrate {

struct SourceFile {
  std::string path;  // as it is shown to the operator
  std::string text;  // UTF-8 with LF line ends
};

// Where something was written. Lines and columns count from 1; 0 means the whole file or line.
struct Place {
  std::shared_ptr<const SourceFile> file;
  int line = 0;
  int column = 0;
};

struct Diagnostic {
  Place place;
  std::string message;
  std::string hint;  // the cure
};

// Collects every error of a load, so that one pass shows them all.
class Diagnostics {
 public:
  void error(Place place, std::string message, std::string hint = {});
  bool empty() const { return errors_.empty(); }
  const std::vector<Diagnostic>& errors() const { return errors_; }

 private:
  std::vector<Diagnostic> errors_;
};

// "file:line:column: error: message", the source line, a caret and the hint.
std::string render(const Diagnostic& diagnostic);

}  // namespace migrate
