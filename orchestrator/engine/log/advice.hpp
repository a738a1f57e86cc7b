#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/lists.hpp"

namespace migrate {

// Something that a person can do to move things on. It stays data until a front end shows it: the terminal prints
// command_line(), and another could draw a button.
struct Advice {
  enum class Action {
    // Looking.
    status,
    watch_status,
    gate,
    logs,
    plan,
    owners,
    nodes,
    validate,
    doctor,
    report,
    verify_log,
    // Running.
    run,
    retry_failed,
    check,
    rollback,
    retry_failed_undos,
    abort,
    // Deciding.
    attest,
    approve,
    waive,
    redo,
    resolve,
    keep_change,
    undone_by_hand,
    leave,
    exclude,
    include,
    quarantine,
    reinstate,
    preview_amendment,
    amend,
    amend_same_machines,
    // Anything else.
    command,
  };

  // Each is empty where the action does not take it.
  Action action = Action::status;
  std::string phase;
  std::string step;
  Names hosts;
  std::string text;  // a criterion, a person, a selector, renames, or a whole command
  std::string item;
};

std::string command_line(const Advice& advice);

namespace advice {

Advice status();
Advice watch_status();
Advice gate(std::string phase);
Advice logs(std::string step);
Advice plan(std::string phase = {});
Advice owners();
Advice nodes(std::string selector);
Advice validate();
Advice doctor();
Advice report();
Advice verify_log();

Advice run(std::string phase);
Advice retry_failed(std::string phase);
Advice check(std::string phase);
Advice rollback(std::string phase);
Advice retry_failed_undos(std::string phase);
Advice abort(std::string phase = {});

Advice attest(std::string phase, std::string criterion_or_step);
Advice approve(std::string phase, std::string step = {}, std::string person = {});
Advice waive(std::string phase, std::string criterion);
Advice redo(std::string step, Names hosts = {});
Advice resolve(std::string step, Names hosts);  // with whichever outcome the person finds
Advice keep_change(std::string step, Names hosts);
Advice undone_by_hand(std::string step, Names hosts);
Advice leave(std::string group, std::string item);
Advice exclude(Names hosts, std::string phase = {});
Advice include(Names hosts, std::string phase = {});
Advice quarantine(Names hosts);
Advice reinstate(Names hosts);
Advice preview_amendment();
Advice amend();
Advice amend_renaming(const std::map<std::string, std::string>& renames);  // from old name to new
Advice amend_same_machines(Names hosts);

Advice for_item(Advice advice, std::string item);  // narrows one that takes --item

Advice command(std::string shell_text);

}  // namespace advice
}  // namespace migrate
