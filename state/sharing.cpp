#include "state/sharing.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.hpp"

namespace migrate::state {

// It opens nothing, since closing a descriptor would free this process's locks on the file.
void share_like_its_folder(const std::string& path) {
  struct stat folder{};
  struct stat file{};
  if (stat(folder_of(absolute_path(path)).c_str(), &folder) != 0 || lstat(path.c_str(), &file) != 0) return;
  const bool is_shared = (folder.st_mode & S_IWGRP) != 0 && (folder.st_mode & S_ISVTX) == 0;
  if (!is_shared || file.st_uid != geteuid() || S_ISLNK(file.st_mode)) return;
  if (file.st_gid != folder.st_gid && lchown(path.c_str(), file.st_uid, folder.st_gid) != 0) return;
  const mode_t wanted = S_ISDIR(file.st_mode) ? S_IRWXG | S_ISGID : S_IRGRP | S_IWGRP;
  if ((file.st_mode & wanted) == wanted) return;
  fchmodat(AT_FDCWD, path.c_str(), (file.st_mode & ALLPERMS) | wanted, AT_SYMLINK_NOFOLLOW);
}

}  // namespace migrate::state
