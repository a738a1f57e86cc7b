#include "tests/simulation/book.hpp"

#include "base/text.hpp"
#include "inventory/load.hpp"
#include "orchestrator/engine/plan/plan.hpp"
#include "steps/binding/bind_steps.hpp"
#include "steps/binding/check_metrics.hpp"

namespace migrate::simulation {
namespace {

Names some_hosts(const Book& book, Dice& dice) {
  Names hosts = book.hosts;
  if (dice.chance(30)) std::erase(hosts, dice.pick(hosts));
  return hosts;
}

bool has_values(const StepSpec& step) {
  return step.action != Action::manual && !step.reboot && step.when == When::always;
}

// The steps, up to the present end of `phase`, that give a value on each of their hosts.
std::vector<StepSpec> measurable(const Book& book, const PhaseSpec& phase) {
  std::vector<StepSpec> steps;
  for (const auto& id : phase.before) std::ranges::copy_if(book.phase(id).steps, back_inserter(steps), has_values);
  std::ranges::copy_if(phase.steps, back_inserter(steps), has_values);
  return steps;
}

bool has_one_value_everywhere(const Book& book, const StepSpec& step) {
  return step.hosts == book.hosts && step.items.size() == 1 && !step.once;
}

CriterionSpec generate_criterion(const Book& book, const PhaseSpec& phase, Dice& dice) {
  CriterionSpec criterion{.id = fmt::format("c{}", phase.criteria.size() + 1)};
  const std::vector<StepSpec> steps = measurable(book, phase);
  if (steps.empty() || dice.chance(25)) return criterion;
  const StepSpec step = dice.chance(50) ? steps.back() : dice.pick(steps);
  const StepSpec base = dice.pick(steps);
  criterion.job = step.job;
  criterion.test = dice.pick<Test>({Test::floor, Test::same, Test::baseline, Test::max_age, Test::min_age});
  const bool pairs_up = has_one_value_everywhere(book, base) && base.job != step.job && step.items.size() == 1;
  if ((criterion.test == Test::same && step.once) || (criterion.test == Test::baseline && !pairs_up) ||
      (criterion.test == Test::max_age && !step.reads())) {
    criterion.test = Test::floor;
  }
  if (criterion.test == Test::baseline) criterion.baseline = base.job;
  return criterion;
}

PhaseSpec generate_phase(Book& book, Dice& dice) {
  PhaseSpec phase{.id = fmt::format("p{}", book.phases.size() + 1)};
  if (!book.phases.empty() && dice.chance(92)) {
    const PhaseSpec parent = dice.chance(75) ? book.phases.back() : dice.pick(book.phases);
    phase.after = {parent.id};
    phase.before = parent.before;
    phase.before.push_back(parent.id);
  }
  if (dice.chance(20)) {
    const Time start = kDawn + dice.seconds(200);
    phase.window = {start, start + dice.seconds(900) + std::chrono::seconds(2)};
    for (Time* edge : {&phase.window->first, &phase.window->second}) *edge = floor<std::chrono::seconds>(*edge);
  }
  for (int left = dice.between(1, 4); left > 0; --left) {
    phase.steps.push_back(generate_step(book, measurable(book, phase), dice));
  }
  for (int left = dice.between(1, 3); left > 0; --left) phase.criteria.push_back(generate_criterion(book, phase, dice));
  if (dice.chance(45)) phase.approvals = dice.between(1, 2);
  phase.independent = dice.chance(40);
  return phase;
}

bool is_used(const Book& book, const std::string& job) {
  return std::ranges::any_of(book.phases, [&](const PhaseSpec& phase) {
    const auto names_it = [&](const CriterionSpec& one) { return one.job == job || one.baseline == job; };
    return std::ranges::count(phase.steps, job, &StepSpec::source) > 0 || std::ranges::any_of(phase.criteria, names_it);
  });
}

std::string action_yaml(const Book& book, const StepSpec& step) {
  if (step.action == Action::manual) return fmt::format("manual: Work on {}, by: facility", step.job);
  std::string yaml = fmt::format("hosts: '{}', timeout: 5m, ", join(book.names_of(step.hosts), ","));
  if (step.action == Action::run) {
    yaml += fmt::format("run: {}, effect: {}", step.script(),
                        step.reads()                    ? "read"
                        : step.effect == Effect::change ? "change"
                                                        : "idempotent");
    if (step.undo) yaml += ", undo: undo";
  } else {
    yaml += step.action == Action::survey      ? "uses: sim.survey"
            : step.action == Action::drain_all ? "uses: sim.drain_all"
                                               : "uses: sim.drain_each";
  }
  yaml += fmt::format(", env: {{JOB: {}, EDITS: {}", step.job, step.env_edits);
  if (step.items.size() > 1) yaml += step.labels.empty() ? ", ITEM: '${{ item }}'" : ", ITEM: '${{ item.does }}'";
  if (!step.source.empty() && step.when != When::source_is_high) {
    yaml += ", INPUT: '${{ steps." + book.step(step.source)->id + ".stdout }}'";
  }
  return yaml + "}";
}

std::string step_yaml(const Book& book, const StepSpec& step) {
  std::string yaml = fmt::format("id: {}, {}", step.id, action_yaml(book, step));
  Names items = step.items;
  for (std::size_t index = 0; index < step.labels.size(); ++index) {
    items[index] = fmt::format("{{name: {}, does: {}}}", step.labels[index], items[index]);
  }
  if (items.size() > 1) yaml += fmt::format(", for_each: [{}]", join(items, ", "));
  if (step.rehearse) yaml += ", rehearse: true";
  if (step.once) yaml += ", once: true";
  if (step.batch > 0) yaml += fmt::format(", batch: {}", step.batch);
  if (step.max_failures >= 0) yaml += fmt::format(", max_failures: {}", step.max_failures);
  if (step.attempts > 1) yaml += fmt::format(", retry: {{attempts: {}, delay: 5s}}", step.attempts);
  if (step.irreversible) yaml += ", irreversible: true";
  if (step.reboot) yaml += ", reboot: true";
  if (step.when == When::rack_a) yaml += ", when: {value: '${{ host.rack }}', equals: a}";
  if (step.when == When::source_is_high) {
    yaml += fmt::format(", when: {{value: {}.stdout, at_least: {}}}", book.step(step.source)->id, kWhenFloor);
  }
  if (step.expect == Expect::floor) yaml += fmt::format(", expect: [{{value: stdout, at_least: {}}}]", kFloor);
  if (step.expect == Expect::same) yaml += ", expect: [{value: stdout, same: true}]";
  return yaml;
}

std::string criterion_yaml(const Book& book, const CriterionSpec& criterion) {
  if (criterion.test == Test::attest) return "attest: It is so, by: facility";
  const std::string value = fmt::format("value: {}.stdout, ", book.step(criterion.job)->id);
  switch (criterion.test) {
    case Test::same:
      return value + "same: true";
    case Test::baseline:
      return value + fmt::format("baseline: {}.stdout, within: 5%, better: higher", book.step(criterion.baseline)->id);
    case Test::max_age:
      return value + "max_age: " + format_duration(kMaxAge);
    case Test::min_age:
      return value + "min_age: " + format_duration(kMinAge);
    default:
      return value + fmt::format("at_least: {}", kFloor);
  }
}

Source source_of(const char* path, std::string text) {
  return std::make_shared<const SourceFile>(SourceFile{path, std::move(text)});
}

}  // namespace

std::string StepSpec::script() const {
  return action == Action::run ? fmt::format("do {} v{}", job, script_edits) : "verify";
}

std::string Book::name_of(const std::string& machine) const {
  return host_names.contains(machine) ? host_names.at(machine) : machine;
}

std::string Book::machine_named(const std::string& name) const {
  for (const auto& [machine, its_name] : host_names) {
    if (its_name == name) return machine;
  }
  return name;
}

Names Book::names_of(Names machines) const {
  for (std::string& machine : machines) machine = name_of(machine);
  return machines;
}

std::string key_of_person(const std::string& person) {
  return "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAI" + std::string(43, person.front());
}

const StepSpec* Book::step(const std::string& name) const {
  for (const PhaseSpec& phase : phases) {
    for (const StepSpec& step : phase.steps) {
      if (step.job == name || step.id == name) return &step;
    }
  }
  return nullptr;
}

const PhaseSpec* Book::phase_of(const std::string& name) const {
  const StepSpec* wanted = step(name);
  const auto found = std::ranges::find_if(phases, [&](const PhaseSpec& phase) {
    return std::ranges::any_of(phase.steps, [&](const StepSpec& one) { return &one == wanted; });
  });
  return found == phases.end() ? nullptr : &*found;
}

StepSpec generate_step(Book& book, const std::vector<StepSpec>& sources, Dice& dice) {
  StepSpec step{.job = fmt::format("j{}", ++book.jobs)};
  step.id = fmt::format("s{}", book.jobs);
  if (dice.chance(70)) {
    step.effect = dice.pick<Effect>({Effect::change, Effect::change, Effect::read, Effect::read, Effect::idempotent});
  } else {
    step.action = dice.pick<Action>({Action::manual, Action::drain_each, Action::drain_all, Action::survey});
    if (step.action == Action::survey) step.effect = Effect::read;
  }
  step.irreversible = !step.reads() && dice.chance(8);
  step.hosts = step.action == Action::manual ? Names{"local"} : some_hosts(book, dice);
  if (step.action == Action::manual) return step;

  const bool is_run = step.action == Action::run;
  step.undo = !step.reads() && (!is_run || (!step.irreversible && dice.chance(75)));
  step.reboot = is_run && !step.reads() && dice.chance(10);
  if (dice.chance(20)) step.items = {"a", "b"};
  if (step.items.size() > 1 && dice.chance(60)) step.labels = {"x", "y"};
  step.rehearse = !step.reads() && !step.irreversible && dice.chance(50);
  step.once = dice.chance(12);
  if (!step.once && dice.chance(25)) step.batch = dice.between(1, 2);
  if (!step.once && dice.chance(15)) step.max_failures = dice.between(0, 1);
  if (dice.chance(25)) step.attempts = dice.between(2, 3);
  if (dice.chance(10)) step.when = When::rack_a;
  if (!sources.empty() && dice.chance(30)) {
    const StepSpec source = dice.pick(sources);
    if (has_one_value_everywhere(book, source)) step.source = source.job;
    if (!step.source.empty() && dice.chance(50)) step.when = When::source_is_high;
  }
  if (!step.reboot && dice.chance(25)) {
    step.expect = has_values(step) && !step.once && dice.chance(35) ? Expect::same : Expect::floor;
  }
  return step;
}

Book generate_book(Dice& dice) {
  Book book;
  for (int left = dice.between(3, 4); left > 0; --left) book.hosts.push_back(fmt::format("h{}", book.hosts.size() + 1));
  for (int left = dice.between(1, 3); left > 0; --left) book.phases.push_back(generate_phase(book, dice));
  book.has_keys = dice.chance(25);
  book.has_accounts = dice.chance(35);
  book.is_rehearsal = dice.chance(6);
  return book;
}

bool remove_step(Book& book, PhaseSpec& phase, std::vector<StepSpec>::iterator step) {
  if (phase.steps.size() == 1 || is_used(book, step->job)) return false;
  if (step->source.empty()) book.removed.emplace_back(phase.id, *step);
  phase.steps.erase(step);
  return true;
}

std::string edit_book(Book& book, Dice& dice) {
  PhaseSpec& phase = book.phases[static_cast<std::size_t>(dice.below(book.phases.size()))];
  const auto step = phase.steps.begin() + dice.below(phase.steps.size());
  const std::string id = step->id;
  const int choice = dice.below(6);
  if (choice == 0 || step->action == Action::manual) {
    return "adds " + phase.steps.insert(step + dice.below(2), generate_step(book, {}, dice))->id;
  }
  if (choice == 1 && remove_step(book, phase, step)) return "removes " + id;
  if (choice == 2 && step->hosts != book.hosts) {
    step->hosts = book.hosts;
    return "gives all hosts to " + id;
  }
  if (choice == 2 && !step->once && !is_used(book, step->job)) {
    std::erase(step->hosts, dice.pick(book.hosts));
    return "takes a host from " + id;
  }
  const bool in_script = choice > 3 && step->action == Action::run;
  ++(in_script ? step->script_edits : step->env_edits);
  return fmt::format("alters the {} of {}", in_script ? "script" : "env", id);
}

std::string to_yaml(const Book& book, const PhaseSpec& phase) {
  const std::string after = phase.after.empty() ? "" : book.phase(phase.after.front()).name;
  std::string yaml = fmt::format("- id: {}\n  owner: platform\n  after: [{}]\n", phase.name, after);
  if (phase.window) {
    yaml += fmt::format("  window: {{start: '{}', end: '{}'}}\n", format_time(phase.window->first),
                        format_time(phase.window->second));
  }
  yaml += "  steps:\n";
  for (const StepSpec& step : phase.steps) yaml += fmt::format("  - {{{}}}\n", step_yaml(book, step));
  yaml += "  gate:\n    criteria:\n";
  for (const CriterionSpec& criterion : phase.criteria) {
    yaml += fmt::format("    - {{id: {}, {}}}\n", criterion.id, criterion_yaml(book, criterion));
  }
  if (phase.approvals == 0) return yaml;
  return yaml + fmt::format("    approval: {{by: platform, count: {}, independent: {}}}\n", phase.approvals,
                            phase.independent);
}

std::string to_yaml(const Book& book) {
  Names people;
  for (const auto& person : kPeople) {
    people.push_back(fmt::format("{}: {{{}}}", person, book.has_keys ? "key: " + key_of_person(person) : ""));
  }
  std::string yaml = fmt::format(
      "version: 1\nname: simulated\ninventory: hosts.ini\npeople: {{{}}}\n"
      "owners: {{platform: {{people: [{}]}}, facility: {{people: [{}]}}}}\nphases:\n",
      join(people, ", "), join(book.platform, ", "), join(book.facility, ", "));
  for (const PhaseSpec& phase : book.phases) yaml += to_yaml(book, phase);
  return yaml;
}

std::string to_inventory(const Book& book) {
  std::string hosts;
  for (const auto& host : book.hosts) {
    const int moves = book.readdressings.contains(host) ? book.readdressings.at(host) : 0;
    hosts +=
        fmt::format("{} ansible_host=at-{}-{} rack={}\n", book.name_of(host), host, moves, in_rack_a(host) ? "a" : "b");
  }
  return hosts;
}

std::shared_ptr<const engine::Plan> load_plan(const Book& book) {
  Diagnostics diagnostics;
  auto inventory = parse_inventory(source_of("hosts.ini", to_inventory(book)), diagnostics);
  auto draft = load::load_runbook(source_of("migration.yaml", to_yaml(book)), diagnostics);
  if (inventory && draft) {
    steps::bind_steps(*draft, &*inventory, diagnostics);
    steps::check_metrics(*draft, diagnostics);
  }
  if (!diagnostics.empty()) throw Violation{"loader", render(diagnostics.errors().front())};
  return std::make_shared<const engine::Plan>(Migration{std::move(draft->runbook), std::move(*inventory)});
}

}  // namespace migrate::simulation
