#include "steps/slurm/ranks.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "base/files.hpp"
#include "base/text.hpp"
#include "inventory/node_set.hpp"
#include "steps/common/procedure.hpp"

namespace migrate::steps::slurm {
namespace {

using ProcessList = std::vector<const Process*>;

bool catches_all(const Process& process, std::initializer_list<Signal> signals) {
  return std::ranges::all_of(signals, [&](Signal signal) { return process.catches(signal); });
}

// Many programs catch these in order to end, whereas a handler for any other signal was put there on purpose.
bool asks_to_end(Signal signal) {
  return signal == Signal::term || signal == Signal::hup || signal == Signal::interrupt;
}

bool is_python(const Process& process) { return contains(process.executable, "/python"); }

// Threads are not inherited by a fork, so a process that has these is itself training.
bool has_training_threads(const Process& process) {
  static const Pattern names("(^|,)(pt_nccl|pt_gloo|pt_autograd|gloo_tcp_loop|NCCL )");
  return names.found_in(process.threads);
}

bool is_known_launcher(const Process& process) {
  static const Pattern shell(R"(/((ba|da|z|k|t?c)?sh|busybox)( \(deleted\))?$)");
  static const Pattern name(
      "^(slurm_script|slurmstepd.*|srun|timeout|time|sudo|ssh|sshd.*|pdsh|xargs|tini|dumb-init|nsys.*|uv|pixi|poetry|"
      "conda|micromamba|starter(-suid)?|apptainer|singularity|enroot.*|torchrun|pt_elastic|ft_launcher|deepspeed|"
      "accelerate(-launch)?|composer|horovodrun|mpirun|mpiexec.*|orted|orterun|prted|prterun|hydra_pmi_proxy)$");
  static const Pattern module(R"(torch[./]distributed[./](run|launch)\b|deepspeed[./]launcher|accelerate[./]commands)");
  return shell.found_in(process.executable) || name.found_in(process.name) ||
         name.found_in(file_name(process.program)) || module.found_in(process.program);
}

bool is_known_helper(const Process& process) {
  static const Pattern name(
      "^(sleep|tee|tail|cat|grep|sed|g?awk|ts|watch|top|nvidia-smi|dcgmi|tensorboard|wandb.*|torch_shm_manag.*|"
      "squashfuse.*|fuse-overlayfs)$");
  static const Pattern module(R"(multiprocessing\.(resource|semaphore)_tracker|_inductor[./]compile_worker|^wandb$)");
  return name.found_in(process.name) || module.found_in(process.program);
}

// A job's processes with their parents and children.
class ProcessTree {
 public:
  explicit ProcessTree(const std::vector<Process>& processes) {
    for (const Process& process : processes) by_pid_.emplace(std::pair(process.node, process.pid), &process);
    for (const Process& process : processes) {
      if (is_fork_server(process)) continue;
      const Process* starter = starter_of(process);
      (starter == nullptr ? roots_ : children_[starter]).push_back(&process);
    }
  }

  const ProcessList& roots() const { return roots_; }

  // Those that it started, also through Python's fork server.
  const ProcessList& children(const Process& process) const {
    static const ProcessList none;
    const auto found = children_.find(&process);
    return found == children_.end() ? none : found->second;
  }

  const Process* starter_of(const Process& process) const {
    const Process* parent = parent_of(process);
    return parent != nullptr && is_fork_server(*parent) ? parent_of(*parent) : parent;
  }

  bool is_forked(const Process& process) const {
    const Process* parent = parent_of(process);
    return parent != nullptr && parent->command_line_sum == process.command_line_sum && parent->rank == process.rank;
  }

  // By multiprocessing's `spawn` or `forkserver`, which import the starter's main module again.
  static bool is_spawned(const Process& process) {
    return contains(process.program, "multiprocessing.spawn") ||
           contains(process.program, "multiprocessing.forkserver");
  }

  // A worker of PyTorch's DataLoader. Before it had a name of its own, its handlers were the only sign: it catches
  // these four, and its trainer catches SIGCHLD. Python's faulthandler catches three of them too, with ILL and ABRT.
  bool is_loader(const Process& process) const {
    if (process.name == "pt_data_worker") return true;
    const Process* starter = starter_of(process);
    if (starter == nullptr || has_training_threads(process) || !(is_forked(process) || is_spawned(process)))
      return false;
    if (!catches_all(process, {Signal::bus, Signal::segv, Signal::fpe, Signal::term})) return false;
    return starter->catches(Signal::chld) || !(process.catches(Signal::ill) || process.catches(Signal::abrt));
  }

  bool is_proven_rank(const Process& process) const {
    return has_training_threads(process) ||
           std::ranges::any_of(children(process), [&](const Process* child) { return is_loader(*child); });
  }

  bool has_proven_rank_below(const Process& process) const {
    return std::ranges::any_of(children(process), [&](const Process* child) {
      return is_proven_rank(*child) || has_proven_rank_below(*child);
    });
  }

  // The script or module that it runs, which for a spawned process is its starter's.
  std::string program_of(const Process& process) const {
    const Process* starter = starter_of(process);
    if (is_spawned(process) && starter != nullptr) return program_of(*starter);
    return contains(process.program, " ") ? process.program : file_name(process.program);
  }

 private:
  const Process* parent_of(const Process& process) const {
    const auto found = by_pid_.find({process.node, process.parent});
    if (found == by_pid_.end()) return nullptr;
    // A parent is older than its child. Insisting on that keeps reused pids from forming a loop.
    const Process* parent = found->second;
    return std::pair(parent->start_time, parent->pid) < std::pair(process.start_time, process.pid) ? parent : nullptr;
  }

  bool is_fork_server(const Process& process) const {
    return contains(process.program, "multiprocessing.forkserver") && !is_forked(process);
  }

  std::map<std::pair<std::string, std::int64_t>, const Process*> by_pid_;
  std::map<const Process*, ProcessList> children_;
  ProcessList roots_;
};

// Walks down from a job's outermost processes to those that may be its ranks.
class RankSearch {
 public:
  RankSearch(const ProcessTree& tree, const Targeting& targeting) : tree_(tree), targeting_(targeting) {
    for (const Process* root : tree.roots()) targeting.programs ? visit_named(*root) : visit(*root);
  }

  const ProcessList& candidates() const { return candidates_; }
  const std::optional<std::string>& doubt() const { return doubt_; }

 private:
  // As Lightning's rank 0 starts the others: the same program once more, with a rank in its environment.
  bool is_fellow_rank(const Process& child, const Process& parent) const {
    return child.rank != parent.rank && !ProcessTree::is_spawned(child) &&
           tree_.program_of(child) == tree_.program_of(parent);
  }

  ProcessList workers_of(const Process& process) const {
    ProcessList workers = tree_.children(process);
    std::erase_if(workers, [](const Process* child) { return is_known_helper(*child); });
    return workers;
  }

  // Whether a process that shows no sign of training only starts others and looks after them.
  bool only_launches(const Process& process) const {
    if (is_known_launcher(process)) return true;
    const ProcessList workers = workers_of(process);
    if (workers.empty()) return false;
    const auto starts_fellow = [&](bool first_rank) {
      return std::ranges::any_of(workers, [&](const Process* child) {
        return is_fellow_rank(*child, process) && (child->rank == "0/" || child->rank.ends_with("/0")) == first_rank;
      });
    };
    // A script that starts copies of itself is rank 0, unless one of them is.
    if (starts_fellow(true)) return true;
    if (starts_fellow(false)) return false;
    const bool hands_out_ranks = std::ranges::any_of(
        workers, [&](const Process* child) { return !child->rank.empty() && child->rank != process.rank; });
    const bool waits_for_them = contains(process.blocked_in, "do_wait") || contains(process.blocked_in, "poll");
    // torchrun's agent has these handlers also when a script of the user's calls it as a library.
    const bool is_elastic_agent = catches_all(process, {Signal::term, Signal::hup, Signal::quit});
    return hands_out_ranks || waits_for_them || is_elastic_agent || tree_.has_proven_rank_below(process);
  }

  void visit(const Process& process) {
    const bool proven = tree_.is_proven_rank(process);
    if (!proven && (is_known_helper(process) || tree_.is_loader(process))) return;
    if (!proven && only_launches(process)) {
      for (const Process* child : tree_.children(process)) visit(*child);
      return;
    }
    // The extern step has the owner's SSH sessions, but also ranks that were started over SSH.
    if (!proven && process.step == "extern" && process.rank.empty()) return;
    candidates_.push_back(&process);
    for (const Process* child : workers_of(process)) {
      if (is_fellow_rank(*child, process) || (!proven && !process.catches(targeting_.signal))) {
        visit(*child);
      } else if (!proven && may_be_rank_of_launcher(*child)) {
        doubt_ = fmt::format("either {} (pid {} on {}) or the processes that it started may be the ranks",
                             tree_.program_of(process), process.pid, process.node);
      }
    }
  }

  // Of the child of a process that is busy and catches the signal. A fork is taken for a helper of its parent's.
  bool may_be_rank_of_launcher(const Process& child) const {
    if (ProcessTree::is_spawned(child)) return child.catches(targeting_.signal);
    if (tree_.is_forked(child)) return false;
    return asks_to_end(targeting_.signal) &&
           (is_python(child) || child.catches(targeting_.signal) || is_known_launcher(child));
  }

  void visit_named(const Process& process) {
    if (tree_.is_loader(process)) return;
    const bool named = targeting_.programs->found_in(process.program) || targeting_.programs->found_in(process.name);
    if (named) candidates_.push_back(&process);
    for (const Process* child : tree_.children(process))
      if (!named || is_fellow_rank(*child, process)) visit_named(*child);
  }

  const ProcessTree& tree_;
  const Targeting& targeting_;
  ProcessList candidates_;
  std::optional<std::string> doubt_;
};

template <typename Condition>
std::set<std::string> programs_among(const ProcessTree& tree, const ProcessList& processes, Condition counts) {
  std::set<std::string> programs;
  for (const Process* process : processes)
    if (counts(*process)) programs.insert(tree.program_of(*process));
  return programs;
}

std::string listed(const std::set<std::string>& programs) { return first_few({programs.begin(), programs.end()}); }

// The programs whose processes are the ranks, or why that cannot be told.
std::variant<std::set<std::string>, Refusal> trainer_programs(const ProcessTree& tree, const RankSearch& search,
                                                              const Targeting& targeting) {
  const auto among = [&](auto counts) { return programs_among(tree, search.candidates(), counts); };
  if (targeting.programs) return among([](const Process&) { return true; });
  const auto catches = [&](const Process& process) { return process.catches(targeting.signal); };
  if (const auto pythons = among(is_python); targeting.signal == Signal::interrupt && !pythons.empty())
    return Refusal{Refusal::Cause::ambiguous,
                   fmt::format("Python always catches SIGINT, so {} may well end of it", listed(pythons))};
  if (auto proven = among([&](const Process& process) { return tree.is_proven_rank(process); }); !proven.empty())
    return proven;
  if (search.doubt()) return Refusal{Refusal::Cause::ambiguous, *search.doubt()};
  auto catching = among(catches);
  const auto possible = among([&](const Process& process) { return catches(process) || is_python(process); });
  if (asks_to_end(targeting.signal) && !catching.empty() && possible.size() > 1)
    return Refusal{Refusal::Cause::ambiguous, fmt::format("any of {} may be the trainer", listed(possible))};
  return catching.empty() ? among([](const Process&) { return true; }) : catching;
}

}  // namespace

std::variant<Targets, Refusal> choose_targets(const std::vector<Process>& processes, const Targeting& targeting) {
  const ProcessTree tree(processes);
  const RankSearch search(tree, targeting);
  const auto found = trainer_programs(tree, search, targeting);
  if (const auto* refusal = std::get_if<Refusal>(&found)) return *refusal;
  const auto& programs = std::get<std::set<std::string>>(found);

  Targets targets;
  std::vector<std::string> deaf_nodes;
  for (const Process* rank : search.candidates()) {
    if (!programs.contains(tree.program_of(*rank))) continue;
    if (rank->catches(targeting.signal)) {
      targets.push_back(*rank);
    } else {
      deaf_nodes.push_back(rank->node);
    }
  }
  if (targets.empty())
    return Refusal{Refusal::Cause::no_handler,
                   programs.empty() ? "none of its processes is a trainer"
                                    : fmt::format("none of its processes ({}) has a handler for it", listed(programs))};
  if (targeting.skip_deaf_ranks) return targets;
  if (!deaf_nodes.empty())
    return Refusal{Refusal::Cause::ranks_missing,
                   fmt::format("{} of its {} ranks, on {}, cannot catch it", deaf_nodes.size(),
                               deaf_nodes.size() + targets.size(), fold_nodes(deaf_nodes))};
  if (const auto size = targets.front().world_size; size && std::cmp_less(targets.size(), *size))
    return Refusal{Refusal::Cause::ranks_missing,
                   fmt::format("only {} of its {} ranks were found", targets.size(), *size)};
  return targets;
}

}  // namespace migrate::steps::slurm
