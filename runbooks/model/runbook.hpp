#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/lists.hpp"
#include "base/pattern.hpp"
#include "base/units.hpp"
#include "runbooks/model/better.hpp"
#include "runbooks/model/effect.hpp"
#include "runbooks/model/ssh_options.hpp"
#include "runbooks/model/template.hpp"

namespace migrate {

// The keys that were written, with variables and files resolved, as stable text. Words for people (titles,
// estimates, hints, due dates) and `x-` keys are left out. Stored in the log, so its spelling is a stored format.
using Fields = std::map<std::string, std::string>;

struct MetricName {
  std::string step;
  std::string metric;
  Place place;

  std::string text() const { return step + "." + metric; }
};

struct Tolerance {
  Quantity amount;  // relative when the unit is %
  std::string text;
};

struct Baseline {
  MetricName source;
  Tolerance within;
  std::optional<Tolerance> warn_within;
  Better better = Better::unknown;
  double speedup = 1;  // how many times better than the baseline the value is expected to be
};

// All of the parts that are present must hold; at least one is.
struct Comparison {
  // A step's metric. Only a `when` may instead compare a variable, `host.X` or `item`.
  std::variant<MetricName, Template> value;
  std::optional<Value> equals;  // a scalar
  std::optional<Quantity> at_least;
  std::optional<Quantity> at_most;
  std::optional<Pattern> matches;
  bool same = false;
  std::optional<Baseline> baseline;
  std::optional<Duration> max_age;
  std::optional<Duration> min_age;
};

// When a person's word is needed by: a date, or a lead time before the phase's window starts.
struct Due {
  std::optional<Time> date;
  std::optional<Duration> lead_time;
};

struct Attestation {
  std::string statement;
  std::string by;  // a layer
  Due due;
};

struct Criterion {
  std::string id;
  std::string title;
  std::string hint;                  // what to look at when it does not hold
  std::vector<MetricName> see_also;  // values shown beside it when it does not hold
  std::variant<Comparison, Attestation> test;
  std::optional<Comparison> when;
  bool warn_only = false;  // severity: warn
  bool waivable = true;
  std::string definition;  // stable text, as in Fields
  Place place;
};

struct ApprovalRule {
  std::string by;  // a layer
  int count = 1;
  bool independent = false;
};

struct Gate {
  std::vector<Criterion> criteria;
  std::vector<ApprovalRule> approvals;
};

using Environment = std::vector<std::pair<std::string, Template>>;

enum class Shell { sh, bash };

// `run`, or the text of a `script`.
struct RunAction {
  std::string text;
  std::string script_path;  // as written; empty for `run`
  std::string parse;        // a format's name, or empty
  std::vector<std::pair<std::string, Pattern>> capture;
  Place parse_place;
};

// The variables that feed a step, so that advice can say where to change a setting.
struct SiteKeys {
  std::string file;                               // the last of `vars`, which wins over the others
  std::string whole;                              // the map that holds every parameter, for `with: ${{ vars.gpu }}`
  std::map<std::string, std::string> by_setting;  // "skip" is "gpudirect.skip"
};

struct UsesAction {
  std::string kind;
  Template::Map with;  // parameters that name a file hold its text once the migration is loaded
  Place place;
  SiteKeys site_keys;
};

struct ManualAction {
  std::string instructions;
  std::string by;  // a layer; the phase's owner unless written
  Due due;
};

struct Undo {
  std::string text;
  Environment env;  // beyond the step's own; may name the step's own metrics
};

// A number of hosts, or a percentage of them.
struct Share {
  double amount = 0;
  bool percent = false;
};

struct Retry {
  int attempts = 1;  // in all
  Duration delay{0};
};

// Where a step's items come from, when they are not written in the file.
struct ItemSource {
  std::optional<MetricName> found;  // an earlier step gives the list
  std::string hosts;                // a selector, whose hosts' names are the items
  Names done_by;                    // groups; the items that they left behind are left out
  bool allow_empty = false;
  Place place;
};

// Steps that each item goes through at its own pace. They stand side by side among their phase's steps. A lone step
// whose hosts depend on its item is a group of one, under its own id.
struct Group {
  std::string id;
  std::string title;
  std::vector<Share> batch;  // these two count items
  std::optional<Share> max_failures;
  bool undoes_failures = false;  // on_failure: undo, or undo_earlier
  bool undoes_earlier = false;   // the latter: in the group whose `done` it takes, too
  std::optional<Share> leave_behind;
};

struct Step {
  std::string id;  // in a wave it is "save/pilot", and so is each reference to it
  std::string title;
  std::variant<RunAction, UsesAction, ManualAction> action;
  std::string hosts;  // a selector; empty for a manual step
  Place hosts_place;
  std::optional<Template> item_hosts;  // in place of `hosts`, when the selector looks in the item
  std::optional<Share> min_hosts;
  Effect effect = Effect::change;  // a built-in kind's own, once the migration is loaded
  Shell shell = Shell::sh;
  Environment env;
  std::vector<Criterion> expect;               // comparisons only
  std::optional<std::vector<Value>> for_each;  // empty for a list that is found
  ItemSource item_source;
  std::vector<Value> item_entries;  // written settings for the items that are found
  int parallel = 1;                 // items at a time: in its group, or else on each host
  std::optional<Group> group;
  Duration timeout = std::chrono::hours(1);
  Retry retry;
  bool once = false;
  std::vector<Share> batch;  // the last size repeats
  std::optional<Share> max_failures;
  std::optional<Comparison> when;
  std::optional<Undo> undo;
  bool irreversible = false;
  bool sudo = false;
  bool reboot = false;
  bool rehearse = false;  // a change that a rehearsal runs too
  bool rehearsal_only = false;
  std::optional<std::uint64_t> max_output;
  std::optional<Duration> estimate;
  Fields definition;
};

struct Window {
  std::optional<Time> start;
  std::optional<Time> end;
};

// A phase with `waves` is one of these for each.
struct Phase {
  std::string id;  // in a wave it is "phase3/pilot", and its name likewise
  std::string name;
  std::string wave;
  std::string title;
  std::string owner;                  // a layer; empty when there is none or it is a placeholder such as TBD
  std::vector<std::string> required;  // `requires`
  std::vector<std::string> after;     // ids of earlier phases; the one before unless written
  Names waits_for;                    // by `after_wave`; it does not rest on them, so their rollback leaves it alone
  Names locks;
  bool automatic = false;  // auto
  bool rehearsed = true;   // `rehearse: false` leaves all its steps out of a rehearsal
  std::optional<Window> window;
  std::vector<Step> steps;
  std::optional<Gate> gate;
  Fields definition;  // all but the steps; "criterion ID" for each criterion
  Place place;
};

struct Person {
  std::string name;
  std::string login;
  std::string key;  // "TYPE BASE64" without the comment; empty when there is none
};

struct Layer {
  std::string name;
  std::vector<std::string> people;  // placeholders such as TBD are dropped
  std::string title;
  std::string scope;
  std::string provider;
  std::string escalation;
  std::string returns;
  std::string receiver;
  std::string cloud_owner;
};

struct Secret {
  enum class Source { env, file };
  std::string name;
  Source source = Source::env;
  std::string location;  // a variable's name, or an absolute path
};

// The two steps between which production is down.
struct Downtime {
  std::string from;
  std::string to;
  std::optional<Duration> budget;
  std::string wave;
  bool freezes = false;  // once production has stopped, edits do not reach the passed phases on its path
};

struct Runbook {
  std::string name;
  std::string title;
  std::string inventory;  // a path that can be opened; empty when only `local` is used
  Place inventory_place;
  SshOptions ssh;
  std::vector<Secret> secrets;
  std::vector<Person> people;
  std::vector<Layer> owners;
  std::vector<Phase> phases;
  bool require_signatures = false;
  std::string notify;               // `sh` text run on the controller
  std::vector<Downtime> downtimes;  // one for each wave
  bool concurrent = false;
  std::vector<Diagnostic> warnings;
};

}  // namespace migrate
