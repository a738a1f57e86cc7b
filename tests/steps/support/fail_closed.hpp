#pragma once

#include <string>
#include <vector>

#include "tests/steps/support/drive.hpp"

namespace migrate::steps::test {

// Prefixes of command keys, or of section names, that a kind has a reason to forgive. Say the reason beside each.
struct Forgiven {
  std::vector<std::string> short_output;  // may be empty or end early, but must succeed
  std::vector<std::string> anything;      // no verdict rests on it, such as tidying up
};

// `healthy` must pass. Then each of its commands in turn is spoiled, and the kind must end with an error finding:
// tool missing, no permission, time-out, stopped, unreachable, unknown, `cut`, empty output, and the output ending
// after each line with exit 0. Services are spoiled only by failing to start. `healthy` is called many times.
void expect_fails_closed(const Trial& trial, const Responder& healthy, const Forgiven& forgiven = {});

// The same for each section within sectioned() output: the frame stays whole while the tool inside it fails.
void expect_sections_fail_closed(const Trial& trial, const Responder& healthy, const Forgiven& forgiven = {});

// Answers as `outcome` was answered, so that real scripts run only once. Other commands are unreachable.
Responder replay(const Outcome& outcome);

}  // namespace migrate::steps::test
