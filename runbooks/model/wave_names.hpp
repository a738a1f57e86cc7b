#pragma once

#include <string>
#include <string_view>

// A phase, a step or a group in a wave is called "ID/WAVE". No id that is written can hold a slash.
namespace migrate {

inline std::string in_wave(const std::string& id, const std::string& wave) {
  return wave.empty() || id.empty() ? id : id + "/" + wave;
}

inline std::string without_wave(std::string_view id) { return std::string(id.substr(0, id.find('/'))); }

inline std::string wave_of(std::string_view id) {
  const std::size_t slash = id.find('/');
  return slash == std::string_view::npos ? "" : std::string(id.substr(slash + 1));
}

}  // namespace migrate
