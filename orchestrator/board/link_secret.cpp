#include "orchestrator/board/link_secret.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "base/files.hpp"
#include "base/pattern.hpp"
#include "base/text.hpp"
#include "orchestrator/app/system.hpp"
#include "orchestrator/engine/log/obstacles.hpp"
#include "orchestrator/remote/owned_fd.hpp"
#include "state/event.hpp"

namespace migrate::board {
namespace {

std::string new_secret() { return state::random_hex(16); }

void create_private(const std::string& path, const std::string& text) {
  const remote::OwnedFd file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (file.get() >= 0 && write(file.get(), text.data(), text.size()) == std::ssize(text)) return;
  throw Failure(Exit::usage, fmt::format("cannot write {}: {}", path, std::strerror(errno)),
                advice::command("ls -ld " + shell_quote(folder_of(absolute_path(path)))));
}

}  // namespace

std::string link_secret(const std::string& file) {
  if (file.empty()) return new_secret();
  if (!path_exists(file)) create_private(file, new_secret() + "\n");
  if (struct stat status{}; stat(file.c_str(), &status) == 0 && (status.st_mode & S_IRWXO) != 0) {
    throw Failure(Exit::usage, file + " is open to every account on this machine, and the link would be too",
                  advice::command("chmod o= " + shell_quote(file)));
  }
  static const Pattern fit_for_a_link(R"(\A[A-Za-z0-9_-]{22,200}\z)");
  std::string secret(trim(app::read_file(file)));
  if (fit_for_a_link.found_in(secret)) return secret;
  throw Failure(Exit::usage,
                file + " must hold one word of 22 to 200 letters, digits, '-' or '_'; name a new file to have one made",
                advice::command("migrate serve --secret-file NEW_FILE"));
}

}  // namespace migrate::board
