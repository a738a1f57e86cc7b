#pragma once

#include <fmt/core.h>

#include <functional>
#include <string>
#include <string_view>

#include "base/text.hpp"
#include "steps/framework/measurement.hpp"

// Logs written after each trainer's source.
namespace migrate::steps::test {

inline double number(const Reading& reading) {
  return std::holds_alternative<double>(reading) ? std::get<double>(reading) : -1;
}

inline std::string for_steps(int first, int last, const std::function<std::string(int)>& line) {
  std::string log;
  for (int step = first; step <= last; ++step) log += line(step);
  return log;
}

inline std::string labelled(std::string_view log, std::string_view label) {
  std::string all;
  for (const auto line : split_lines(log)) all += fmt::format("{}{}\n", label, line);
  return all;
}

struct Megatron {
  std::string loss = "lm loss: 2.100000E+00 | ";
  std::string scale = "1.0";
  std::string norm = "0.700";
  int skipped = 0;
  int nans = 0;
  std::string time = "elapsed time per iteration (ms): 500.0";

  std::string operator()(int step) const {
    return fmt::format(
        " [2027-01-05 10:00:00] iteration {:8}/ 9000000 | consumed samples: {:12} | {} | global batch size:    64 | "
        "{}loss scale: {} | grad norm: {} | number of skipped iterations: {:3} | number of nan iterations: {:3} |\n",
        step, step * 64, time, loss, scale, norm, skipped, nans);
  }
};

inline std::string nemo(int step, std::string_view loss = "reduced_train_loss: 1.2 | ") {
  return fmt::format(
      "Training epoch 0, iteration {}/49 | lr: 3e-05 | global_step: {} | {}train_step_timing in s: 0.5\n", step % 50,
      step, loss);
}

// Half a second a step.
inline std::string titan(int step, std::string_view loss = "3.10000", std::string_view norm = "1.5000") {
  return fmt::format(
      "[titan] 2027-01-05 {:02}:{:02}:{:02},{:03} - root - INFO - \x1b[31mstep: {:2}  \x1b[32mloss:  {}  grad_norm:  "
      "{}  "
      "\x1b[34mtps: 3,500  mfu: 1%\n",
      step / 7200, step / 120 % 60, step / 2 % 60, step % 2 * 500, step, loss, norm);
}

// What tqdm draws `seconds` after its start.
inline std::string bar(std::string_view title, int count, int total, double seconds, double rate,
                       std::string_view postfix = "") {
  const auto speed = rate == 0  ? "?it/s"
                     : rate > 1 ? fmt::format("{:5.2f}it/s", rate)
                                : fmt::format("{:5.2f}s/it", 1 / rate);
  const auto clock = static_cast<int>(seconds);
  return fmt::format("\r{}{:3}%|██▎       | {}/{} [{:02}:{:02}<10:00, {}{}]", title, count * 100 / total, count, total,
                     clock / 60, clock % 60, speed, postfix);
}

// The bar, wiped for a line of losses, and drawn again. Half a second a step.
inline std::string huggingface(int step, std::string_view loss = "2.1", std::string_view norm = "0.7") {
  const auto frame = bar("", step, 9000, step / 2.0, 2);
  return fmt::format("{0}\r     \r{{'loss': '{1}', 'grad_norm': '{2}', 'learning_rate': '1e-05', 'epoch': '0.2'}}\n{0}",
                     frame, loss, norm);
}

// Epochs of 100 batches, of half a second each.
inline std::string lightning(int step, std::string_view loss = "2.100") {
  const int batch = (step - 1) % 100 + 1;
  const auto title = fmt::format("Epoch {}: ", (step - 1) / 100);
  return bar(title, batch, 100, batch / 2.0, 2, ", v_num=0, loss=9.000") +
         bar(title, batch, 100, batch / 2.0, 2, fmt::format(", v_num=0, loss={}", loss));
}

}  // namespace migrate::steps::test
