#pragma once

#include <string>

namespace migrate::cli {

std::string man_page();  // from the commands' declarations

}  // namespace migrate::cli
