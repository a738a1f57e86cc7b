#include <fmt/core.h>

#include "base/lists.hpp"
#include "base/text.hpp"
#include "steps/checkpoint/host_program.hpp"
#include "steps/data/seal.py.hpp"

namespace migrate::steps {
namespace {

void set_mark(Procedure& procedure, const std::string& action) {
  static const std::string script = checkpoint::bundled_reader({{"seal", embedded::steps_data_seal_py}});
  const std::string& path = procedure.params().text("path");
  Variables env{{"ACTION", action}, {"FOLDER", path}};
  append(env, checkpoint::paths_to_read({path}, checkpoint::Reach::paths_alone));
  const auto& result =
      procedure.run({.key = action, .effect = Effect::idempotent, .script = script, .env = std::move(env)});
  const auto trouble = trouble_with(result, "python3");
  if (trouble || trim(result.out) != "done")
    procedure.fail(fmt::format("could not {} {}: {}", action, path, trouble.value_or("the answer is cut off")),
                   "The folder must exist. Give the step `sudo: true` if this account may not write to it.");
}

void seal(Procedure& procedure) {
  set_mark(procedure, "seal");
  procedure.measure("sealed", 1.0);
}

void unseal(Procedure& procedure) { set_mark(procedure, "unseal"); }

std::optional<Error> check(const Params& params) {
  if (params.text("path").starts_with('/')) return std::nullopt;
  return Error{"'path' must be absolute"};
}

}  // namespace

Kind data_seal_kind() {
  return {
      .name = "data.seal",
      .summary = "Marks a copied folder as in use, so that data.copy no longer deletes or overwrites anything in it",
      .effect = Effect::idempotent,
      .params = {{.name = "path", .help = "the folder: `to` of a data.copy step", .required = true}},
      .metrics = {{.name = "sealed", .help = "1 once it is marked"}},
      .tested_against = "real folders of several users",
      .next = follow<seal>,
      .undo = follow<unseal>,
      .check = check,
      .programs = [](const Params&) { return Names{"python3"}; },
  };
}

}  // namespace migrate::steps
