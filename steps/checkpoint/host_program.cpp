#include "steps/checkpoint/host_program.hpp"

#include <fmt/core.h>

#include "base/json.hpp"
#include "base/text.hpp"
#include "steps/checkpoint/bundle.py.hpp"
#include "steps/checkpoint/squashed_root.py.hpp"

namespace migrate::steps::checkpoint {

std::string bundled(const PythonModules& modules) {
  Value sources;
  for (const auto& [name, source] : modules) sources.set(std::string(name), source);
  // A JSON map of texts is also a Python expression.
  return fmt::format("{}\n\nrun({})\n", embedded::steps_checkpoint_bundle_py, to_json(sources));
}

std::string bundled_reader(PythonModules modules) {
  modules.emplace(modules.begin(), "squashed_root", embedded::steps_checkpoint_squashed_root_py);
  return bundled(modules);
}

Variables paths_to_read(const Words& paths, Reach reach) {
  Variables env{{"READ_PATHS", to_json(Value::list_of(paths))}};
  if (reach == Reach::all_below) env.emplace_back("READ_BELOW", "1");
  return env;
}

Value read_report(Procedure& procedure, const CommandResult& result) {
  const std::string remedy = "The host needs python3 (3.8 or later), and this account must be able to read the files.";
  if (const auto trouble = trouble_with(result, "python3")) procedure.fail(*trouble, remedy);
  auto report = parse_json(result.out);
  if (!report || report->find("path") == nullptr) procedure.fail("the report on the checkpoint is cut off", remedy);
  return std::move(*report);
}

Words printable_texts(const Value& list) {
  Words texts;
  for (const auto& item : list.items()) texts.push_back(printable(item.text()));
  return texts;
}

}  // namespace migrate::steps::checkpoint
