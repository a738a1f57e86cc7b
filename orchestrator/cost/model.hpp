#pragma once

#include <array>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/diagnostics.hpp"

// The cost file: what staying in the cloud and moving to colocation would each cost.
namespace migrate::cost {

enum class Case { low, expected, high };
inline constexpr std::array kCases{Case::low, Case::expected, Case::high};
inline constexpr std::array<const char*, 3> kCaseNames{"low", "expected", "high"};

enum class Category { one_time, recurring, exit };
inline constexpr std::array kCategories{Category::one_time, Category::recurring, Category::exit};
inline constexpr std::array<const char*, 3> kCategoryKeys{"one_time", "recurring", "exit"};

// A number in each case. An unknown one is NaN, which no sum can take for zero.
struct Figure {
  std::array<double, 3> values{};
  double in(Case which) const { return values.at(static_cast<std::size_t>(which)); }
};

// Straight-line, down to `salvage`. What wears out within the period is bought again.
struct Depreciation {
  int months = 0;
  Figure salvage;
};

struct Priced {
  Figure price;
  Figure quantity;
  std::optional<Depreciation> depreciation;
};

struct Tiered {
  struct Tier {
    double up_to = 0;  // infinite for the last
    Figure price;
  };
  Figure quantity;
  std::vector<Tier> tiers;
};

// A least monthly bill, which is owed whether or not the workload stays.
struct Commitment {
  Figure per_month;
  int months = 0;
};

struct Metered {
  Figure per_gpu_hour;
  std::optional<Commitment> commitment;
};

struct Power {
  Figure idle_kw;
  Figure busy_kw;
  Figure pue;
  Figure per_kwh;
};

struct Item {
  std::string name;
  Category category = Category::one_time;
  std::string owner;
  std::vector<std::string> lacks;  // "owner", and the keys of its unknown figures
  std::variant<Priced, Tiered, Metered, Power> pricing;
};

struct Study {
  std::string currency;
  int months = 0;
  int overlap_months = 0;  // in which both sites are paid for
  int gpus = 0;
  Figure utilisation;  // of 1
  std::vector<Item> cloud;
  std::vector<Item> colocation;
};

}  // namespace migrate::cost
