#pragma once

#include <array>
#include <string_view>

// The inventory's variables that give a host another name in its scheduler.
namespace migrate::steps {

inline constexpr std::string_view kSlurmName = "slurm_name";
inline constexpr std::string_view kKubernetesName = "kubernetes_name";
inline constexpr std::array kNodeNameVariables{kSlurmName, kKubernetesName};

}  // namespace migrate::steps
