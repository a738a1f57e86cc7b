#include "orchestrator/cli/manual/man_page.hpp"
#include "orchestrator/cli/terminal/answer.hpp"

namespace migrate::cli {
namespace {

Exit man(const Invocation& invocation) { return answer_text(invocation, man_page()); }

}  // namespace

Command man_command() { return {"man", "Print the man page", {}, {"migrate man | man -l -"}, man}; }

}  // namespace migrate::cli
