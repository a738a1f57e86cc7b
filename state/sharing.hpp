#pragma once

#include <string>

namespace migrate::state {

// In a folder that its group may write to, lets that group read and write `path` too, whatever the umask. A folder also
// becomes setgid. It leaves alone what belongs to another user, and whatever it cannot change; `doctor` reports those.
void share_like_its_folder(const std::string& path);

}  // namespace migrate::state
