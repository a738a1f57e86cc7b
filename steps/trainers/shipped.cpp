#include "steps/trainers/shipped.hpp"

#include "base/assert.hpp"
#include "base/yaml_parser.hpp"
#include "steps/trainers/custom.yaml.hpp"
#include "steps/trainers/deepspeed.yaml.hpp"
#include "steps/trainers/huggingface.yaml.hpp"
#include "steps/trainers/lightning.yaml.hpp"
#include "steps/trainers/megatron.yaml.hpp"
#include "steps/trainers/nemo.yaml.hpp"
#include "steps/trainers/periodic.yaml.hpp"
#include "steps/trainers/torchtitan.yaml.hpp"

namespace migrate::steps::trainers {
namespace {

Value parsed(std::string_view text) {
  Diagnostics diagnostics;
  const auto tree = parse_yaml(std::make_shared<const SourceFile>(SourceFile{"", std::string(text)}), diagnostics);
  MIGRATE_ASSERT(tree && diagnostics.empty());
  return value_of(*tree);
}

}  // namespace

const Value& shipped_profiles() {
  static const Value profiles = Value::Map{
      {"megatron", parsed(embedded::steps_trainers_megatron_yaml)},
      {"nemo", parsed(embedded::steps_trainers_nemo_yaml)},
      {"huggingface", parsed(embedded::steps_trainers_huggingface_yaml)},
      {"lightning", parsed(embedded::steps_trainers_lightning_yaml)},
      {"deepspeed", parsed(embedded::steps_trainers_deepspeed_yaml)},
      {"torchtitan", parsed(embedded::steps_trainers_torchtitan_yaml)},
      {"custom", parsed(embedded::steps_trainers_custom_yaml)},
      {"periodic", parsed(embedded::steps_trainers_periodic_yaml)},
  };
  return profiles;
}

}  // namespace migrate::steps::trainers
