#pragma once

#include <algorithm>
#include <string>
#include <vector>

namespace migrate {

using Names = std::vector<std::string>;

template <typename Range, typename T>
bool has(const Range& all, const T& one) {
  return std::find(all.begin(), all.end(), one) != all.end();
}

template <typename T>
void append(std::vector<T>& into, const std::vector<T>& more) {
  into.insert(into.end(), more.begin(), more.end());
}

// Of things that have a `name`, or of pointers to such.
template <typename Named>
Names names_of(const std::vector<Named>& all) {
  Names names;
  names.reserve(all.size());
  for (const Named& one : all) {
    if constexpr (std::is_pointer_v<Named>) {
      names.push_back(one->name);
    } else {
      names.push_back(one.name);
    }
  }
  return names;
}

// The first `most`, and then "and 4 more" in place of the rest.
inline Names abridged(Names all, std::size_t most) {
  if (all.size() <= most) return all;
  const std::size_t rest = all.size() - most;
  all.resize(most);
  all.push_back("and " + std::to_string(rest) + " more");
  return all;
}

// Of one value or more.
inline double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return values[(values.size() - 1) / 2] / 2 + values[values.size() / 2] / 2;
}

}  // namespace migrate
