#include "steps/data/copy/verdict.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/figures.hpp"
#include "base/json.hpp"
#include "base/pattern.hpp"
#include "base/text.hpp"
#include "steps/checkpoint/host_program.hpp"
#include "steps/common/host_names.hpp"
#include "steps/data/copy/forecast.hpp"
#include "steps/data/copy/request.hpp"

namespace migrate::steps::data {
namespace {

double figure_in(const Value& value) { return std::clamp(value.number().value_or(0), 0.0, kLargestFigure); }

std::string as_time(double seconds) {
  constexpr double kCentury = 3e9;
  const Duration exact(static_cast<Duration::rep>(std::min(seconds, kCentury) * 1000));
  return format_duration(seconds < 10 ? exact - exact % 100 : std::chrono::floor<std::chrono::seconds>(exact));
}

PassFigures figures_of(const Value& pass) {
  return {figure_in(pass["began"]), figure_in(pass["seconds"]), figure_in(pass["copying_seconds"]),
          figure_in(pass["sent_bytes"])};
}

// What a copy may fail to keep of a file whose contents have arrived.
struct Aspect {
  const char* subject;
  const char* name;
  const char* remedy;
  const char* remedy_as_root = nullptr;  // under `keep_owners`, where that is another
};

constexpr const char* kGiveOwners =
    "Set `keep_owners: true` and `sudo: true`. `users` and `groups` map accounts that have another name there.";
constexpr const char* kMakeAccounts =
    "Make those accounts on the target, or map them to some that it has with `users` and `groups`.";
constexpr std::array<Aspect, 7> kAspects{{
    {"lost_owner", "owner", kGiveOwners, kMakeAccounts},
    {"lost_group", "group", kGiveOwners, kMakeAccounts},
    {"lost_mode", "mode", "Check the target's file system, or add --no-perms to `options`."},
    {"lost_time", "time", "Check the target's file system, or add --no-times to `options`."},
    {"lost_acl", "ACL", "The target needs POSIX ACLs and the accounts that they name. Or add --no-acls to `options`."},
    {"lost_attributes", "extended attributes", "The target needs user_xattr. Or add --no-xattrs to `options`."},
    {"lost_hard_link", "hard links", "Check the target's file system, or add --no-hard-links to `options`."},
}};

class Verdict {
 public:
  Verdict(Procedure& procedure, const Value& report)
      : procedure_(procedure),
        params_(procedure.params()),
        report_(report),
        place_(place_of_copy(procedure.context())) {}

  void judge() {
    report_what_stops_any_pass();
    if (const Words refusal = checkpoint::printable_texts(report_["refusal"]); refusal.size() == 2)
      procedure_.fail(refusal[0], refusal[1]);
    report_losses();
    report_quoted_options();
    report_differences();
    report_lost_aspects();
    if (report_["manifest"].is_null()) {
      procedure_.stop_if_failed();
      procedure_.fail("the pass did not come to its end", "Run the step again.");
    }
    measure_pass();
    procedure_.stop_if_failed();
    if (is_final(params_)) measure_proof();
  }

 private:
  double count(std::string_view subject) const { return figure_in(report_["counts"][subject]); }
  std::string counted(std::string_view subject, std::string_view noun = "file") const {
    return count_of(static_cast<std::size_t>(count(subject)), noun);
  }
  Words names(std::string_view subject) const { return checkpoint::printable_texts(report_["names"][subject]); }
  std::string listed(std::string_view subject) const {
    const Words first = names(subject);
    const double more = count(subject) - static_cast<double>(first.size());
    return join(first, ", ") + (more > 0 ? fmt::format(" and {:.0f} more", more) : "");
  }
  // `message` may name the {count}, the first {names} and the {place} of the copy.
  void report(std::string_view subject, Severity severity, std::string_view message, std::string remedy = "",
              std::string_view noun = "file") {
    if (count(subject) == 0) return;
    procedure_.report(severity,
                      fmt::format(fmt::runtime(message), fmt::arg("place", place_), fmt::arg("names", listed(subject)),
                                  fmt::arg("count", counted(subject, noun))),
                      std::move(remedy));
  }

  void report_what_stops_any_pass() {
    report("unreadable", Severity::error, "{count} could not be read: {names}",
           "Give the step `sudo: true` with `as_owner` or `keep_owners`, or `exclude` them.", "path");
    if (count("complaints") == 0) return;
    procedure_.report(Severity::error, join(names("complaints"), "; "),
                      "Put that right. Running the step again goes on where it stopped.");
  }

  void report_losses() {
    if (count("losses") == 0) return;
    procedure_.report(Severity::warning,
                      fmt::format("a mover was lost {}, and its work was done again: {}", counted("losses", "time"),
                                  join(names("losses"), "; ")),
                      "The copy is not the worse for it. Mend that host, or take it out of `movers` or `target`.");
  }

  void report_quoted_options() {
    static const Pattern for_a_shell(R"(\A--(ex|in)clude=['"{])");
    for (const std::string& option : params_.list("options")) {
      if (tool_of(params_) != "rsync" || !for_a_shell.found_in(option)) continue;
      procedure_.report(Severity::warning,
                        fmt::format("no shell reads {}, so its quotes or braces count as text", option),
                        "Write each pattern bare, as an entry of its own in `exclude`.");
    }
  }

  void report_differences() {
    const bool final = is_final(params_);
    const Severity if_final = final ? Severity::error : Severity::warning;
    const Severity if_looked_for = final || checks_early(params_) ? Severity::error : Severity::warning;
    const char* stop_writers = "Stop whatever writes at either end, check the storage, and run the step again.";
    report("resent", Severity::warning, "sent again, because the copy differed: {names}",
           "If nothing was writing to them, suspect the storage or memory at either end.");
    report("differing", if_final, "the copy at {place} differs from the source in {count}: {names}",
           std::string(stop_writers) + (params_.has("options") ? " Or something in `options` keeps them back." : ""));
    report("written_since", Severity::error, "the source was written to during the pass, at {count}: {names}",
           "Stop whatever writes there, or `exclude` it, and run the step again.", "path");
    report("vanished", final ? Severity::error : Severity::note, "{count} vanished during the copy: {names}",
           final ? stop_writers : "");
    report("changing", final ? Severity::error : Severity::note, "{count} changed during the copy: {names}",
           final ? stop_writers : "");
    report("not_carried", if_final,
           "rclone cannot copy {count}, which are links or have names that it respells: {names}",
           "Rename or `exclude` them. --copy-links in `options` follows links.");
    report("special", Severity::warning, "{count} could not be made there: {names}",
           "They hold no data. Only root can make a device.", "special file");
    if (params_.text("extra") != "keep") {
      report("extra", if_looked_for, "{place} holds {count} that the source does not: {names}",
             "A job could resume from them. Remove them, or set `extra` to delete or keep.");
    }
    report("deleted", Severity::note, "deleted {count} that the source does not hold: {names}");
    report("deleted_by_tool", Severity::note, "the tool deleted {count} at {place}", "", "path");
    report("one_folder", Severity::warning, "{place} is the very folder that the source is, so nothing has been copied",
           "If the two sides are not meant to share it, look at what the target has mounted.");
    report("broken_links", if_looked_for, "{place} holds {count} to what only the source has: {names}",
           "Copy what they lead to first. Or add to `options` --copy-unsafe-links, which sends that in their place, or "
           "`exclude` them.",
           "link");
  }

  void report_lost_aspects() {
    const Severity severity = params_.text("metadata") == "require" ? Severity::error : Severity::warning;
    for (const Aspect& aspect : kAspects) {
      const bool as_root = params_.flag("keep_owners") && aspect.remedy_as_root != nullptr;
      report(aspect.subject, severity, fmt::format("the copy has not kept the {} of {{count}}: {{names}}", aspect.name),
             as_root ? aspect.remedy_as_root : aspect.remedy);
    }
  }

  void measure_pass() {
    const PassFigures pass = figures_of(report_);
    const double rate = pass.seconds > 0 ? pass.sent_bytes / pass.seconds : 0;
    double lost = 0;
    for (const Aspect& aspect : kAspects) lost += count(aspect.subject);
    procedure_.measure("seconds", pass.seconds);
    procedure_.measure("rate", rate);
    procedure_.measure("unchanged_files", count("unchanged"));
    procedure_.measure("lost_metadata", lost);
    for (const char* subject : {"sent_files", "sent_bytes", "egress_bytes", "read_bytes"})
      procedure_.measure(subject, count(subject));
    procedure_.report(Severity::note,
                      fmt::format("sent {} ({}) in {}, at {}/s on {}; egress {}. {}", counted("sent_files"),
                                  format_byte_figure(pass.sent_bytes), as_time(pass.seconds), format_byte_figure(rate),
                                  count_of(report_["movers"].items().size(), "mover"),
                                  format_byte_figure(count("egress_bytes")), grounds()));
    measure_forecast(pass);
  }

  std::string grounds() const {
    const bool hashes = params_.text("compare") == "contents";
    std::string read =
        hashes ? fmt::format("Hashed {} ({})", counted("read_files"), format_byte_figure(count("read_bytes")))
               : "Compared sizes, and no contents";
    if (count("unchanged") == 0) return read;
    return fmt::format("{}. For {} it relied on an earlier pass, since size, {} are as they were at both ends", read,
                       counted("unchanged"),
                       tool_of(params_) == "rsync" ? "times and inode" : "times and inode or ETag");
  }

  void measure_forecast(const PassFigures& latest) {
    std::vector<PassFigures> passes;
    for (const Value& earlier : report_["earlier"].items()) passes.push_back(figures_of(earlier));
    passes.push_back(latest);
    const auto forecast = forecast_final_pass(passes, count("recent_bytes"));
    // With no byte ever sent there is only the walk to go by.
    procedure_.measure("change_rate", forecast ? forecast->change_rate : 0.0);
    procedure_.measure("forecast", forecast ? forecast->seconds : latest.seconds);
    if (!forecast || is_final(params_)) return;
    procedure_.report(
        Severity::note,
        fmt::format("the source changes by {} an hour, going by {}. A final pass would now take about {}, and {} more "
                    "for each hour that it waits",
                    format_byte_figure(forecast->change_rate * 3600),
                    forecast->is_measured ? "the last two passes" : "the files written in the last day",
                    as_time(forecast->seconds), as_time(forecast->seconds_per_hour_of_delay)));
  }

  void measure_proof() {
    static const Pattern digest(R"(\A[0-9a-f]{64}\z)");
    const Value& manifest = report_["manifest"];
    if (figure_in(manifest["files"]) == 0) {
      procedure_.fail(fmt::format("{} holds no files to copy", params_.text("from")),
                      "Check the path, that it is mounted, and what is excluded.");
    }
    if (!digest.found_in(manifest["digest"].text()) || manifest["digest"] != manifest["target_digest"])
      procedure_.fail("the two ends have different digests", "Run the step again with `reread: true`.");
    report("not_kept", Severity::warning, "the manifest could not be kept at the target: {names}",
           fmt::format("Set `records`, or save {} from {} yourself.", printable(manifest["path"].text()),
                       lead_of(procedure_.context())));
    const Words kept = count("not_kept") == 0 ? names("kept_at") : Words{};
    procedure_.measure("files", figure_in(manifest["files"]));
    procedure_.measure("bytes", figure_in(manifest["size"]));
    procedure_.measure("digest", "sha256:" + manifest["digest"].text());
    procedure_.measure("target_digest", "sha256:" + manifest["target_digest"].text());
    const std::string place =
        kept.empty() ? fmt::format("{}:{}", lead_of(procedure_.context()), printable(manifest["path"].text()))
                     : kept.front();
    procedure_.measure("manifest", place);
    procedure_.report(Severity::note,
                      fmt::format("both ends hold {} ({}), as listed in {}",
                                  count_of(static_cast<std::size_t>(figure_in(manifest["files"])), "file"),
                                  format_byte_figure(figure_in(manifest["size"])), place));
  }

  Procedure& procedure_;
  const Params& params_;
  const Value& report_;
  std::string place_;
};

}  // namespace

std::string place_of_copy(const Context& context) {
  const Params& params = context.params;
  if (is_bucket(params.text("to"))) return params.text("to");
  return fmt::format("{}:{}", params.has("target") ? folded(params.hosts("target")) : lead_of(context),
                     params.text("to"));
}

Result<Value> read_pass_report(const CommandResult& result) {
  if (const auto trouble = trouble_with(result, "python3")) return Error{*trouble};
  auto report = parse_json(result.out);
  if (!report || !(*report)["counts"].is_map()) return Error{"the report of the pass is cut off"};
  return std::move(*report);
}

void judge_pass(Procedure& procedure, const Value& report) { Verdict(procedure, report).judge(); }

}  // namespace migrate::steps::data
