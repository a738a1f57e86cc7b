#pragma once

#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "orchestrator/engine/decisions/authority.hpp"
#include "orchestrator/engine/run/engine.hpp"
#include "tests/simulation/checkers.hpp"
#include "tests/simulation/hosts.hpp"

namespace migrate::simulation {

// Stands where the command line does: the real engine over a store in memory, in processes that may crash.
class Controller {
 public:
  Controller(World& world, Book book);

  const Book& book() const { return files_->book; }
  const History& history() const { return history_; }
  void edit(Book book);
  void note_renaming();  // the files and the log now belong together, and no older log does

  // Gives what the command printed; nothing after a crash. A run calls `meanwhile` between its turns.
  std::vector<Obstacle> perform(const Command& command, const std::function<void()>& meanwhile = {});
  std::string machine_named(const std::string& name) const;
  std::vector<Obstacle> status(const std::string& phase) const;
  bool has_passed(const std::string& phase) const { return stored_.phase(book().phase(phase).name).passed(); }

  bool has_open_attempts() const { return !stored_.attempts.empty(); }
  // The phase whose run waits for a link to carry a request.
  std::optional<std::string> stalled_phase() const {
    return order_.verb == "run" && hosts_.has_a_request_stuck() ? std::optional(order_.phase) : std::nullopt;
  }

  void wait(Duration duration);
  void restore_older_log();

 private:
  struct Files {
    Book book;
    std::shared_ptr<const engine::Plan> plan;
  };

  // One `migrate` process, which reads the files and the log when it starts.
  struct Process {
    Process(const Controller& controller, const std::string& login, engine::Lane lane);

    std::shared_ptr<const Files> files;
    engine::State state;
    engine::Recorder recorder;
  };

  Facts facts() const { return {(running_ != nullptr ? running_->files : files_)->book, history_, world_.now}; }
  Names names_of(Names machines) const;
  void call(const engine::Authority& authority, const Command& command) const;
  std::vector<Obstacle> decide(const Command& command);
  std::vector<Obstacle> run(const Command& command, const std::function<void()>& meanwhile);
  std::vector<Obstacle> drive(engine::Engine& engine, const std::function<void()>& meanwhile);
  bool end_turn(engine::Engine& engine);  // false when the process has crashed
  bool crashes(const char* when);
  void commit(Process& process);
  void witness(const engine::Event& event);
  void note_intent(const remote::Launch& launch);
  void send(const remote::Request& request);
  void note(const Command& command);
  void check_signature(const engine::Event& event) const;
  void learn_former_names(const engine::NamesMoved& moved);

  World& world_;
  History history_;
  std::shared_ptr<const Files> files_;
  Hosts hosts_;
  std::map<std::string, std::string> former_names_;  // as the engine gave them to retired machines
  std::map<std::string, std::string> last_holders_;  // by name: the retired machine that had it
  bool encodes_;                                     // every event goes through its stored form

  std::vector<engine::Event> log_;
  std::map<std::string, std::string> evidence_;
  std::map<std::string, engine::Seq> intents_;  // by claim
  std::vector<std::size_t> backups_;            // lengths that the log has had
  engine::State stored_;                        // the log, replayed

  Process* running_ = nullptr;
  bool edited_meanwhile_ = false;
  Command order_;
  Tick run_began_ = 0;
  std::map<engine::Seq, Tick> attempts_began_;
  int tokens_ = 0;
};

std::string command_line(const Command& command);
Names command_lines(const Obstacle& obstacle);  // its advice, as the terminal prints it

}  // namespace migrate::simulation
