#pragma once

#include <optional>
#include <string>

#include "base/yaml.hpp"

namespace migrate {

enum class YamlDialect {
  strict,   // a repeated key or a tag is an error; only true and false are booleans
  ansible,  // the last of a repeated key counts; !vault and !unsafe are read; yes, no, on and off are booleans
};

// Gives nothing when the text cannot be read as a tree. A tree may come with errors, such as a repeated key.
std::optional<YamlNode> parse_yaml(const Source& source, Diagnostics& diagnostics,
                                   YamlDialect dialect = YamlDialect::strict);
std::optional<YamlNode> read_yaml(const std::string& path, const Place& named_at, Diagnostics& diagnostics,
                                  YamlDialect dialect = YamlDialect::strict);

}  // namespace migrate
