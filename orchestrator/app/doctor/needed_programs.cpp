#include "orchestrator/app/doctor/needed_programs.hpp"

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "orchestrator/engine/gate/references.hpp"
#include "orchestrator/engine/readiness/start_check.hpp"

namespace migrate::app {
namespace {

// What a script says it needs. The programs that its text calls cannot be known.
Names interpreters_of(const Step& step, const RunAction& action) {
  if (action.script_path.empty() || !action.text.starts_with("#!")) {
    return step.shell == Shell::bash ? Names{"bash"} : Names{};
  }
  const auto words = split_words(std::string_view(action.text).substr(2, action.text.find('\n') - 2));
  if (words.empty()) return {};
  Names programs{std::string(words[0])};
  const bool through_env = words[0].ends_with("/env") && words.size() == 2 && !words[1].starts_with('-');
  if (through_env) programs.emplace_back(words[1]);
  return programs;
}

bool differs_by_host(const Step& step) {
  const auto* uses = std::get_if<UsesAction>(&step.action);
  if (uses == nullptr) return false;
  const auto references = references_in({uses->with});
  return std::ranges::find(references, Reference::Root::host, &Reference::root) != references.end();
}

class Collector {
 public:
  explicit Collector(const engine::Situation& situation) : situation_(situation), references_(situation, no_secrets_) {
    for (const engine::PhasePlan& phase : situation.plan.phases()) {
      for (const engine::StepPlan& step : phase.steps) {
        if (step.manual() == nullptr) add_step(step);
      }
    }
  }

  std::map<std::string, HostNeeds> take_needs() { return std::move(needs_); }

  Names idle_hosts() const {
    Names idle(skipped_on_.begin(), skipped_on_.end());
    std::erase_if(idle, [&](const std::string& host) { return needs_.contains(host); });
    return idle;
  }

 private:
  void add_step(const engine::StepPlan& step) {
    const engine::StepView view(situation_, step);
    const bool left_out = engine::left_out_of_rehearsal(situation_, step);
    const bool by_host = differs_by_host(step.step);
    for (const engine::Item& item : view.items()) {
      if (item.is_placeholder() && step.step.item_hosts) continue;
      std::optional<Names> programs;
      for (const std::string& host : view.hosts_of(item)) {
        if (left_out || is_skipped(step.step, host, item)) {
          skipped_on_.insert(host);
          continue;
        }
        const ProgramSearch search = search_of(step.step, host, item);
        if (!programs || by_host) programs = collect_programs(step, search, host, item);
        add(step, host, search, *programs);
      }
    }
  }

  bool is_skipped(const Step& step, const std::string& host, const engine::Item& item) {
    if (!step.when) return false;
    const auto holds = references_.evaluate(*step.when, host, item);
    return holds && !*holds;
  }

  ProgramSearch search_of(const Step& step, const std::string& host, const engine::Item& item) {
    ProgramSearch search{.sudo = step.sudo};
    for (const auto& [name, source] : step.env) {
      if (name != "PATH") continue;
      if (const auto value = references_.expand(source, host, item)) search.path = value->text();
    }
    return search;
  }

  // Gives the programs for the step's own host, and adds those for the hosts that its parameters name.
  Names collect_programs(const engine::StepPlan& step, const ProgramSearch& search, const std::string& host,
                         const engine::Item& item) {
    if (const auto* action = std::get_if<RunAction>(&step.step.action)) return interpreters_of(step.step, *action);
    const steps::Kind& kind = *step.kind;
    const steps::Params params = known_params(step, host, item);
    for (const steps::ParamSpec& spec : kind.params) {
      if (spec.type != steps::ParamType::hosts || kind.programs_at == nullptr) continue;
      const Names programs = kind.programs_at(params, spec.name);
      if (programs.empty()) continue;
      for (const Host* other : params.hosts(spec.name)) add(step, other->name, search, programs);
    }
    return kind.programs == nullptr ? Names{} : kind.programs(params);
  }

  // Leaves out each parameter that is unknown or unusable, even a required one: `run` will report those.
  steps::Params known_params(const engine::StepPlan& step, const std::string& host, const engine::Item& item) {
    const auto select = [&](std::string_view selector) { return situation_.plan.inventory().select(selector); };
    std::vector<steps::ParamSpec> specs = step.kind->params;
    for (steps::ParamSpec& spec : specs) spec.required = false;
    Value::Map known;
    for (const auto& [name, source] : std::get<UsesAction>(step.step.action).with) {
      const auto value = references_.expand(source, host, item);
      if (value && steps::Params::bind(specs, Value::Map{{name, *value}}, select)) known.emplace_back(name, *value);
    }
    const auto params = steps::Params::bind(specs, known, select);
    return params ? *params : steps::Params();
  }

  void add(const engine::StepPlan& step, const std::string& host, const ProgramSearch& search, const Names& programs) {
    StepsByProgram& needed = needs_[host][search];
    for (const std::string& program : programs) {
      Names& steps = needed[program];
      if (steps.empty() || steps.back() != step.id()) steps.push_back(step.id());
    }
  }

  const engine::Situation& situation_;
  engine::Secrets no_secrets_;
  engine::References references_;
  std::map<std::string, HostNeeds> needs_;
  std::set<std::string> skipped_on_;
};

}  // namespace

std::map<std::string, HostNeeds> needed_programs(const engine::Situation& situation) {
  return Collector(situation).take_needs();
}

Names idle_hosts(const engine::Situation& situation) { return Collector(situation).idle_hosts(); }

}  // namespace migrate::app
