#pragma once

#include <string_view>
#include <utility>

#include "orchestrator/engine/log/events.hpp"

// Binds each member of an event to its stored name. Members may be renamed or reordered freely. The names and their
// order here may not, because digests and signatures cover them. A field that an old log lacks keeps its default.
namespace migrate::engine {

template <typename Member>
struct Field {
  std::string_view name;
  Member& member;
};
template <typename Member>
Field(const char*, Member&) -> Field<Member>;

struct AnyMember {
  template <typename Member>
  operator Member() const;
};

template <typename Struct, std::size_t... Index>
constexpr bool has_room_for(std::index_sequence<Index...> /*members*/) {
  return requires { Struct{(void(Index), AnyMember{})...}; };
}

// Calls visit(name, member) for each field.
template <typename Struct, typename Visit, typename... Members>
void visit_all(Struct& /*whole*/, Visit& visit, Field<Members>... fields) {
  static_assert(has_room_for<Struct>(std::make_index_sequence<sizeof...(Members)>()) &&
                    !has_room_for<Struct>(std::make_index_sequence<sizeof...(Members) + 1>()),
                "every member needs a stored name");
  (visit(fields.name, fields.member), ...);
}

struct IgnoreField {
  void operator()(std::string_view /*name*/, const auto& /*member*/) const {}
};

template <typename T>
concept HasFields = requires(T& whole, IgnoreField visit) { each_field(whole, visit); };

void each_field(steps::Missing& it, auto& visit) { visit_all(it, visit, Field{"missing", it.reason}); }
void each_field(steps::Measurement& it, auto& visit) {
  visit_all(it, visit, Field{"metric", it.metric}, Field{"subject", it.subject}, Field{"value", it.value},
            Field{"unit", it.unit}, Field{"host", it.host}, Field{"basis", it.basis}, Field{"better", it.better});
}
void each_field(steps::Finding& it, auto& visit) {
  visit_all(it, visit, Field{"severity", it.severity}, Field{"host", it.host}, Field{"message", it.message},
            Field{"remedy", it.remedy});
}
void each_field(remote::Claim& it, auto& visit) {
  visit_all(it, visit, Field{"host", it.host}, Field{"slot", it.slot}, Field{"attempt", it.attempt},
            Field{"token", it.token}, Field{"exclusive", it.exclusive});
}
void each_field(remote::HostIdentity& it, auto& visit) {
  visit_all(it, visit, Field{"spool", it.spool}, Field{"boot", it.boot});
}
void each_field(Identity& it, auto& visit) { visit_all(it, visit, Field{"login", it.login}, Field{"key", it.key}); }
void each_field(Roster& it, auto& visit) {
  visit_all(it, visit, Field{"people", it.people}, Field{"layers", it.layers}, Field{"phase_owners", it.phase_owners},
            Field{"signatures_required", it.signatures_required});
}
void each_field(StepDefinition& it, auto& visit) {
  visit_all(it, visit, Field{"id", it.id}, Field{"fields", it.fields});
}
void each_field(PhaseDefinition& it, auto& visit) {
  visit_all(it, visit, Field{"fields", it.fields}, Field{"steps", it.steps}, Field{"addresses", it.addresses});
}
void each_field(Change& it, auto& visit) {
  visit_all(it, visit, Field{"what", it.what}, Field{"before", it.before}, Field{"after", it.after});
}
void each_field(Attachment& it, auto& visit) {
  visit_all(it, visit, Field{"name", it.name}, Field{"evidence", it.evidence});
}
void each_field(Decision& it, auto& visit) {
  visit_all(it, visit, Field{"person", it.person}, Field{"login", it.login}, Field{"reason", it.reason},
            Field{"files", it.files}, Field{"key", it.key}, Field{"head", it.head}, Field{"signature", it.signature});
}
void each_field(HostsEnded& it, auto& visit) {
  visit_all(it, visit, Field{"hosts", it.hosts}, Field{"state", it.state}, Field{"reason", it.reason});
}
void each_field(JudgedValue& it, auto& visit) {
  visit_all(it, visit, Field{"subjects", it.subjects}, Field{"value", it.value}, Field{"verdict", it.verdict},
            Field{"note", it.note});
}
void each_field(JudgedCriterion& it, auto& visit) {
  visit_all(it, visit, Field{"id", it.id}, Field{"verdict", it.verdict}, Field{"measured", it.measured},
            Field{"required", it.required}, Field{"values", it.values});
}
void each_field(WaivedValue& it, auto& visit) {
  visit_all(it, visit, Field{"subject", it.subject}, Field{"verdict", it.verdict}, Field{"value", it.value},
            Field{"shortfall", it.shortfall}, Field{"unit", it.unit});
}
void each_field(StepPart& it, auto& visit) {
  visit_all(it, visit, Field{"step", it.step}, Field{"hosts", it.hosts}, Field{"items", it.items});
}
void each_field(ItemMove& it, auto& visit) {
  visit_all(it, visit, Field{"step", it.step}, Field{"from", it.from}, Field{"to", it.to});
}
void each_field(Heir& it, auto& visit) {
  visit_all(it, visit, Field{"from", it.from}, Field{"to", it.to}, Field{"steps", it.steps});
}

void each_field(MigrationOpened& it, auto& visit) {
  visit_all(it, visit, Field{"name", it.name}, Field{"id", it.id}, Field{"rehearsal", it.rehearsal});
}
void each_field(RosterRecorded& it, auto& visit) { visit_all(it, visit, Field{"roster", it.roster}); }
void each_field(PhaseDefined& it, auto& visit) {
  visit_all(it, visit, Field{"digest", it.digest}, Field{"definition", it.definition}, Field{"changes", it.changes},
            Field{"reset", it.reset}, Field{"reset_parts", it.reset_parts}, Field{"discarded", it.discarded});
}
void each_field(HostsRecorded& it, auto& visit) { visit_all(it, visit, Field{"addresses", it.addresses}); }
void each_field(NamesMoved& it, auto& visit) {
  visit_all(it, visit, Field{"phases", it.phases}, Field{"rejections", it.rejections}, Field{"steps", it.steps},
            Field{"items", it.items}, Field{"hosts", it.hosts}, Field{"set_aside", it.set_aside},
            Field{"doubted", it.doubted});
}
void each_field(RunStarted& it, auto& visit) {
  visit_all(it, visit, Field{"mode", it.mode}, Field{"retry_failed", it.retry_failed}, Field{"by", it.by},
            Field{"concurrent", it.concurrent});
}
void each_field(RunEnded& it, auto& visit) {
  visit_all(it, visit, Field{"mode", it.mode}, Field{"exit", it.exit}, Field{"reasons", it.reasons});
}
void each_field(Refused& it, auto& visit) {
  visit_all(it, visit, Field{"action", it.action}, Field{"reasons", it.reasons});
}
void each_field(AttemptStarted& it, auto& visit) {
  visit_all(it, visit, Field{"hosts", it.hosts}, Field{"item", it.item}, Field{"number", it.number},
            Field{"tries", it.tries}, Field{"effect", it.effect}, Field{"undo", it.undo}, Field{"repeat", it.repeat},
            Field{"together", it.together}, Field{"keep_results", it.keep_results}, Field{"definition", it.definition},
            Field{"inputs", it.inputs}, Field{"item_value", it.item_value});
}
void each_field(AttemptResumed& it, auto& visit) { visit_all(it, visit, Field{"attempt", it.attempt}); }
void each_field(CommandStarted& it, auto& visit) {
  visit_all(it, visit, Field{"attempt", it.attempt}, Field{"key", it.key}, Field{"round", it.round},
            Field{"effect", it.effect}, Field{"claim", it.claim}, Field{"identity", it.identity},
            Field{"script", it.script}, Field{"timeout_ms", it.timeout}, Field{"max_output", it.max_output},
            Field{"sudo", it.sudo}, Field{"reboot", it.reboot}, Field{"service", it.service});
}
void each_field(CommandEnded& it, auto& visit) {
  visit_all(it, visit, Field{"attempt", it.attempt}, Field{"host", it.host}, Field{"key", it.key},
            Field{"round", it.round}, Field{"effect", it.effect}, Field{"how", it.how},
            Field{"exit_code", it.exit_code}, Field{"out", it.out}, Field{"err", it.err}, Field{"out_cut", it.out_cut},
            Field{"err_cut", it.err_cut}, Field{"ended", it.ended}, Field{"foreign_attempt", it.foreign_attempt},
            Field{"reason", it.reason});
}
void each_field(ContactLost& it, auto& visit) {
  visit_all(it, visit, Field{"attempt", it.attempt}, Field{"host", it.host}, Field{"reason", it.reason});
}
void each_field(HostsReleased& it, auto& visit) {
  visit_all(it, visit, Field{"attempt", it.attempt}, Field{"hosts", it.hosts});
}
void each_field(AttemptEnded& it, auto& visit) {
  visit_all(it, visit, Field{"attempt", it.attempt}, Field{"undo", it.undo}, Field{"outcomes", it.outcomes},
            Field{"measurements", it.measurements}, Field{"findings", it.findings}, Field{"artifacts", it.artifacts},
            Field{"measured", it.measured}, Field{"will_retry", it.will_retry});
}
void each_field(Skipped& it, auto& visit) {
  visit_all(it, visit, Field{"hosts", it.hosts}, Field{"item", it.item}, Field{"reason", it.reason});
}
void each_field(ExpectationMissed& it, auto& visit) {
  visit_all(it, visit, Field{"hosts", it.hosts}, Field{"item", it.item}, Field{"reason", it.reason});
}
void each_field(Remeasured& it, auto& visit) {
  visit_all(it, visit, Field{"steps", it.steps}, Field{"reason", it.reason}, Field{"hosts", it.hosts});
}
void each_field(GateDecision& it, auto& visit) {
  visit_all(it, visit, Field{"definition", it.definition}, Field{"digest", it.digest}, Field{"criteria", it.criteria},
            Field{"approvals", it.approvals}, Field{"approved_by", it.approved_by});
}
void each_field(CheckOutput& it, auto& visit) { visit_all(it, visit, Field{"evidence", it.evidence}); }
void each_field(GateReopened& it, auto& visit) { visit_all(it, visit, Field{"reason", it.reason}); }
void each_field(Attested& it, auto& visit) {
  visit_all(it, visit, Field{"id", it.id}, Field{"layer", it.layer}, Field{"statement", it.statement},
            Field{"digest", it.digest}, Field{"effect", it.effect}, Field{"by", it.by}, Field{"steps", it.steps});
}
void each_field(Approved& it, auto& visit) { visit_all(it, visit, Field{"digest", it.digest}, Field{"by", it.by}); }
void each_field(Rejected& it, auto& visit) {
  visit_all(it, visit, Field{"digest", it.digest}, Field{"by", it.by}, Field{"steps", it.steps});
}
void each_field(Waived& it, auto& visit) {
  visit_all(it, visit, Field{"id", it.id}, Field{"digest", it.digest}, Field{"values", it.values}, Field{"by", it.by});
}
void each_field(Resolved& it, auto& visit) {
  visit_all(it, visit, Field{"hosts", it.hosts}, Field{"outcome", it.outcome}, Field{"effect", it.effect},
            Field{"by", it.by}, Field{"item", it.item});
}
void each_field(Redone& it, auto& visit) {
  visit_all(it, visit, Field{"hosts", it.hosts}, Field{"effect", it.effect}, Field{"by", it.by},
            Field{"item", it.item});
}
void each_field(Excluded& it, auto& visit) { visit_all(it, visit, Field{"hosts", it.hosts}, Field{"by", it.by}); }
void each_field(Included& it, auto& visit) { visit_all(it, visit, Field{"hosts", it.hosts}, Field{"by", it.by}); }
void each_field(Amended& it, auto& visit) {
  visit_all(it, visit, Field{"digest", it.digest}, Field{"changes", it.changes}, Field{"renames", it.renames},
            Field{"dropped_phases", it.dropped_phases}, Field{"by", it.by});
}
void each_field(AbortRequested& it, auto& visit) {
  visit_all(it, visit, Field{"by", it.by}, Field{"one_phase", it.one_phase});
}
void each_field(RollbackStarted& it, auto& visit) {
  visit_all(it, visit, Field{"phases", it.phases}, Field{"by", it.by}, Field{"item", it.item});
}
void each_field(RollbackEnded& it, auto& visit) {
  visit_all(it, visit, Field{"phases", it.phases}, Field{"steps", it.steps}, Field{"left", it.left},
            Field{"item", it.item});
}
void each_field(ListedItem& it, auto& visit) { visit_all(it, visit, Field{"key", it.key}, Field{"value", it.value}); }
void each_field(ItemsListed& it, auto& visit) {
  visit_all(it, visit, Field{"metric", it.metric}, Field{"items", it.items});
}
void each_field(ItemFailed& it, auto& visit) {
  visit_all(it, visit, Field{"steps", it.steps}, Field{"item", it.item}, Field{"reason", it.reason},
            Field{"lasting", it.lasting});
}
void each_field(ItemLeft& it, auto& visit) { visit_all(it, visit, Field{"steps", it.steps}, Field{"item", it.item}); }
void each_field(ItemRetried& it, auto& visit) {
  visit_all(it, visit, Field{"steps", it.steps}, Field{"item", it.item});
}
void each_field(LeftBehind& it, auto& visit) {
  visit_all(it, visit, Field{"steps", it.steps}, Field{"item", it.item}, Field{"by", it.by});
}
void each_field(Restarted& it, auto& visit) {
  visit_all(it, visit, Field{"steps", it.steps}, Field{"item", it.item}, Field{"by", it.by});
}
void each_field(Repeated& it, auto& visit) {
  visit_all(it, visit, Field{"label", it.label}, Field{"previous_head", it.previous_head}, Field{"by", it.by});
}
void each_field(Noted& it, auto& visit) { visit_all(it, visit, Field{"action", it.action}, Field{"text", it.text}); }

}  // namespace migrate::engine
