#include "steps/checkpoint/examination.hpp"

#include "base/lists.hpp"
#include "base/text.hpp"
#include "steps/checkpoint/examine.py.hpp"

namespace migrate::steps::checkpoint {

Command examine_command(const std::string& path, const std::string& depth, Variables env) {
  append(env, {{"CHECKPOINT", path}, {"DEPTH", depth}});
  return {.key = depth, .script = std::string(embedded::steps_checkpoint_examine_py), .env = std::move(env)};
}

Examination read_examination(Procedure& procedure, const CommandResult& result) {
  const std::string remedy = "The host needs python3 (3.8 or later), and this account must be able to read the files.";
  if (const auto trouble = trouble_with(result, "python3")) procedure.fail(*trouble, remedy);
  const auto report = parse_json(result.out);
  if (!report || report->find("path") == nullptr) procedure.fail("the report on the checkpoint is cut off", remedy);
  return {.path = (*report)["path"].text(),
          .stamp = (*report)["stamp"].text(),
          .newest = parse_integer((*report)["newest"].text()).value_or(0),
          .examined = report->find("found") != nullptr,
          .problems = texts_of((*report)["problems"]),
          .report = *report};
}

Examination examine(Procedure& procedure, const std::string& path, const std::string& depth, Variables env) {
  return read_examination(procedure, procedure.run(examine_command(path, depth, std::move(env))));
}

Words texts_of(const Value& list) {
  Words texts;
  for (const auto& item : list.items()) texts.push_back(printable(item.text()));
  return texts;
}

}  // namespace migrate::steps::checkpoint
