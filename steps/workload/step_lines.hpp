#pragma once

#include "steps/workload/log_builder.hpp"

// The trainers that print one line for each logged step. No reader minds what a launcher puts before the line.
namespace migrate::steps::training {

void read_megatron(const Lines& lines, const LogReader& reader, LogBuilder& builder);
void read_nemo(const Lines& lines, const LogReader& reader, LogBuilder& builder);
void read_torchtitan(const Lines& lines, const LogReader& reader, LogBuilder& builder);
void read_deepspeed(const Lines& lines, const LogReader& reader, LogBuilder& builder);
void read_custom(const Lines& lines, const CustomReader& custom, LogBuilder& builder);

}  // namespace migrate::steps::training
