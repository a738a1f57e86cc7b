#pragma once

#include "steps/workload/log_builder.hpp"

// The trainers that show their steps only in a progress bar.
namespace migrate::steps::training {

bool is_huggingface_loss_line(const Line& line);
void read_huggingface(const Lines& lines, const LogReader& reader, LogBuilder& builder);
void read_lightning(const Lines& lines, const LogReader& reader, LogBuilder& builder);

}  // namespace migrate::steps::training
