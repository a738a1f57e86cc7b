#pragma once

#include <string>

#include "orchestrator/engine/replay/state.hpp"

// Keeps StepRecord::spans. Each does nothing for a step without items.
namespace migrate::engine {

void open_span(StepRecord& step, const std::string& item, Time now);
void note_when_stopped(StepRecord& step, const std::string& item, const std::vector<steps::Measurement>& measured);
void note_if_done(StepRecord& step, const std::string& item);
void void_span(StepRecord& step, const std::string& item, Time now);
void close_span_if_undone(StepRecord& step, const std::string& item, Time now);

}  // namespace migrate::engine
