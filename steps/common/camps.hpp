#pragma once

#include <cstddef>

// Where the design names no value, hosts or ports are judged by what the others have. `Camps` maps each value that was
// found to a list of those that have it.
namespace migrate::steps {

// The camp that is larger than any other; null in a tie.
template <typename Camps>
const typename Camps::value_type* largest_camp(const Camps& camps) {
  const typename Camps::value_type* largest = nullptr;
  std::size_t most = 0;
  for (const auto& camp : camps) {
    if (camp.second.size() < most) continue;
    largest = camp.second.size() > most ? &camp : nullptr;
    most = camp.second.size();
  }
  return largest;
}

// The camp that is larger than all the others together, or null.
template <typename Camps>
const typename Camps::value_type* majority_camp(const Camps& camps) {
  std::size_t total = 0;
  for (const auto& camp : camps) total += camp.second.size();
  const auto* largest = largest_camp(camps);
  return largest != nullptr && 2 * largest->second.size() > total ? largest : nullptr;
}

}  // namespace migrate::steps
