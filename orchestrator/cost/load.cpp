#include "orchestrator/cost/load.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/lists.hpp"
#include "base/text.hpp"
#include "base/yaml_parser.hpp"
#include "runbooks/model/nobody.hpp"

namespace migrate::cost {
namespace {

constexpr double kUnknown = std::numeric_limits<double>::quiet_NaN();
constexpr double kLargest = 1e15;
constexpr int kMostMonths = 600;

bool is_open(const YamlNode* node) {
  return node == nullptr || node->is_null() || (node->is_scalar() && is_nobody(node->text));
}

Figure fixed(double number) { return {{number, number, number}}; }

class Reader {
 public:
  explicit Reader(Diagnostics& diagnostics) : diagnostics_(diagnostics) {}

  Study study(const YamlNode& root) {
    Study study;
    if (!is_map(root, "a cost file",
                {"version", "currency", "months", "overlap_months", "gpus", "utilisation", "cloud", "colocation"}))
      return study;
    if (const YamlNode* version = required(root, "version"); version != nullptr && version->text != "1")
      diagnostics_.error(version->place, "this program reads cost files of version 1", "Write `version: 1`.");
    if (const YamlNode* currency = required(root, "currency")) {
      study.currency = currency->text;
      if (trim(study.currency).empty()) diagnostics_.error(currency->place, "currency must be a name, such as USD");
    }
    study.months = whole(root, "months", 1, kMostMonths);
    study.overlap_months = whole(root, "overlap_months", 0, study.months > 0 ? study.months : kMostMonths);
    study.gpus = whole(root, "gpus", 1, 10'000'000);
    if (const YamlNode* share = required(root, "utilisation")) study.utilisation = range(*share, &Reader::percentage);
    study.cloud = side(root, "cloud");
    study.colocation = side(root, "colocation");
    return study;
  }

 private:
  bool is_map(const YamlNode& node, const std::string& what, const Names& keys) {
    if (node.is_map()) {
      refuse_unknown_keys(node, keys, what, diagnostics_);
    } else {
      diagnostics_.error(node.place, fmt::format("{} must be a map of {}", what, join(keys, ", ")));
    }
    return node.is_map();
  }

  const YamlNode* required(const YamlNode& map, const std::string& key, std::string hint = {}) {
    const YamlNode* node = map.find(key);
    if (node == nullptr)
      diagnostics_.error(map.key.empty() ? map.place : map.key_place, "'" + key + "' is missing", std::move(hint));
    return node;
  }

  int whole(const YamlNode& map, const std::string& key, int least, int most) {
    const YamlNode* node = required(map, key);
    if (node == nullptr) return 0;
    const auto number = parse_number(node->text);
    if (number && *number >= least && *number <= most && *number == std::floor(*number))
      return static_cast<int>(*number);
    diagnostics_.error(node->place, fmt::format("{} must be a whole number from {} to {}", key, least, most));
    return 0;
  }

  double amount(const YamlNode& node) {
    if (is_open(&node)) return kUnknown;
    std::string digits = node.text;
    std::erase(digits, '_');
    const auto number = parse_number(digits);
    if (number && *number >= 0 && *number <= kLargest) return *number;
    diagnostics_.error(node.place, fmt::format("{} must be a number of zero or more, or `unknown`", node.key),
                       "Write 1200.5 or 1_200.5: a decimal point, and no comma, unit or currency sign.");
    return kUnknown;
  }

  double percentage(const YamlNode& node) {
    const std::string_view text = node.text;
    const auto number = text.ends_with('%') ? parse_number(trim(text.substr(0, text.size() - 1))) : std::nullopt;
    if (number && *number >= 0.1 && *number <= 100) return *number / 100;
    diagnostics_.error(node.place, "utilisation must be a percentage from 0.1% to 100%", "Write it as 75%.");
    return kUnknown;
  }

  Figure range(const YamlNode& node, double (Reader::*read)(const YamlNode&)) {
    if (!node.is_map()) return fixed((this->*read)(node));
    is_map(node, "a range", {kCaseNames.begin(), kCaseNames.end()});
    Figure figure;
    for (std::size_t index = 0; index < kCaseNames.size(); ++index) {
      const YamlNode* one = required(node, kCaseNames.at(index));
      figure.values.at(index) = one == nullptr ? kUnknown : (this->*read)(*one);
    }
    if (std::ranges::any_of(figure.values, [](double value) { return std::isnan(value); })) return fixed(kUnknown);
    if (!std::ranges::is_sorted(figure.values))
      diagnostics_.error(node.place, "a range must not fall from low to expected to high");
    return figure;
  }

  Figure figure(const YamlNode& map, const std::string& key) {
    const YamlNode* node = map.find(key);
    const Figure result = node == nullptr ? fixed(kUnknown) : range(*node, &Reader::amount);
    if (std::isnan(result.in(Case::expected)) && !has(lacks_, key)) lacks_.push_back(key);
    return result;
  }

  Priced priced(const YamlNode& node, Category category) {
    Names keys{"owner", "price", "quantity"};
    if (category == Category::one_time) keys.emplace_back("depreciation");
    is_map(node, "this item", keys);
    Priced item{figure(node, "price"), node.find("quantity") == nullptr ? fixed(1) : figure(node, "quantity")};
    const YamlNode* wear = node.find("depreciation");
    if (wear == nullptr || !is_map(*wear, "depreciation", {"months", "salvage"})) return item;
    item.depreciation = {whole(*wear, "months", 1, kMostMonths), figure(*wear, "salvage")};
    if (std::ranges::any_of(kCases, [&](Case one) { return item.depreciation->salvage.in(one) > item.price.in(one); }))
      diagnostics_.error(wear->place, "salvage is more than the price", "Give what one unit is worth at the end.");
    return item;
  }

  Tiered tiered(const YamlNode& node) {
    is_map(node, "an item with tiers", {"owner", "quantity", "tiers"});
    Tiered item{figure(node, "quantity")};
    const YamlNode& tiers = *node.find("tiers");
    if (!tiers.is_list() || tiers.children.empty()) {
      diagnostics_.error(tiers.place, "tiers must be a list", "Write [{up_to: 10, price: 90}, {price: 50}].");
      return item;
    }
    double floor = 0;
    for (const YamlNode& tier : tiers.children) {
      if (!is_map(tier, "a tier", {"up_to", "price"})) continue;
      const YamlNode* limit = tier.find("up_to");
      const double up_to = limit == nullptr ? std::numeric_limits<double>::infinity() : amount(*limit);
      if ((limit == nullptr) != (&tier == &tiers.children.back()) || !(up_to > floor)) {
        diagnostics_.error(tier.place, "each tier needs a higher up_to than the one before, and the last has none");
      }
      item.tiers.push_back({floor = up_to, figure(tier, "price")});
    }
    return item;
  }

  Metered metered(const YamlNode& node, bool in_cloud) {
    Names keys{"owner", "per_gpu_hour"};
    if (in_cloud) keys.emplace_back("commitment");
    is_map(node, "an item billed by the GPU-hour", keys);
    Metered item{figure(node, "per_gpu_hour")};
    const YamlNode* least = node.find("commitment");
    if (least != nullptr && is_map(*least, "commitment", {"per_month", "months"}))
      item.commitment = {figure(*least, "per_month"), whole(*least, "months", 1, kMostMonths)};
    return item;
  }

  Power power(const YamlNode& node) {
    is_map(node, "an item for power", {"owner", "idle_kw", "busy_kw", "pue", "per_kwh"});
    const Power item{figure(node, "idle_kw"), figure(node, "busy_kw"), figure(node, "pue"), figure(node, "per_kwh")};
    if (item.pue.in(Case::low) < 1) diagnostics_.error(node.find("pue")->place, "pue is 1 or more");
    if (std::ranges::any_of(kCases, [&](Case one) { return item.idle_kw.in(one) > item.busy_kw.in(one); }))
      diagnostics_.error(node.find("idle_kw")->place, "idle_kw is more than busy_kw");
    return item;
  }

  Item item(const YamlNode& node, Category category, bool in_cloud) {
    Item item{node.key, category};
    const YamlNode* owner = node.find("owner");
    lacks_.clear();
    if (is_open(owner)) {
      lacks_.emplace_back("owner");
    } else if (owner->is_scalar()) {
      item.owner = owner->text;
    } else {
      diagnostics_.error(owner->place, "owner must be one name");
    }
    const bool recurs = category == Category::recurring;
    if (is_open(&node)) {
      item.pricing = Priced{figure(node, "price"), fixed(1)};
    } else if (node.find("tiers") != nullptr) {
      item.pricing = tiered(node);
    } else if (recurs && (node.find("per_gpu_hour") != nullptr || node.find("commitment") != nullptr)) {
      item.pricing = metered(node, in_cloud);
    } else if (recurs && (node.find("per_kwh") != nullptr || node.find("busy_kw") != nullptr)) {
      item.pricing = power(node);
    } else {
      item.pricing = priced(node, category);
    }
    item.lacks = lacks_;
    return item;
  }

  std::vector<Item> side(const YamlNode& root, const std::string& name) {
    constexpr const char* kNone = "Where there is no such cost, say so with {}.";
    std::vector<Item> items;
    const YamlNode* node = required(root, name);
    if (node == nullptr || !is_map(*node, name, {kCategoryKeys.begin(), kCategoryKeys.end()})) return items;
    for (const Category category : kCategories) {
      const YamlNode* list = required(*node, kCategoryKeys.at(static_cast<std::size_t>(category)), kNone);
      if (list == nullptr) continue;
      if (!list->is_map()) {
        diagnostics_.error(list->key_place, list->key + " must map each item's name to its owner and price", kNone);
        continue;
      }
      if (category == Category::recurring && list->children.empty())
        diagnostics_.error(list->key_place, name + " has no recurring cost", "List each, as `unknown` if it is.");
      for (const YamlNode& one : list->children) items.push_back(item(one, category, name == "cloud"));
    }
    return items;
  }

  Diagnostics& diagnostics_;
  Names lacks_;  // of the item being read
};

}  // namespace

std::optional<Study> load_study(const std::string& path, Diagnostics& diagnostics) {
  const auto root = read_yaml(path, {}, diagnostics);
  if (!root) return std::nullopt;
  Study study = Reader(diagnostics).study(*root);
  return diagnostics.empty() ? std::optional(std::move(study)) : std::nullopt;
}

}  // namespace migrate::cost
