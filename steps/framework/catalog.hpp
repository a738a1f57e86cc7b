#pragma once

#include <string_view>
#include <vector>

namespace migrate::steps {

struct Kind;
struct Format;

const std::vector<Kind>& all_kinds();
const std::vector<Format>& all_formats();

// Null when there is none of that name.
const Kind* find_kind(std::string_view name);
const Format* find_format(std::string_view name);

}  // namespace migrate::steps
