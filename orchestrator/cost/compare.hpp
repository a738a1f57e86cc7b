#pragma once

#include "orchestrator/cost/model.hpp"

// The cost file's arithmetic. Every amount that rests on an unknown figure or an unowned item is NaN.
namespace migrate::cost {

struct Line {
  std::string name;
  Category category = Category::one_time;
  std::string owner;
  std::vector<double> payments;  // at the outset, and then in each month
  double residual = 0;           // what was bought is still worth this at the end

  double cost() const;
};

struct Bill {
  std::vector<Line> lines;

  double total() const;
  double total(Category category) const;
};

struct Outcome {
  Bill cloud;
  Bill colocation;
  double gpu_hours = 0;  // useful ones
  // From this month to the end of the period, colocation has taken no more cash than the cloud.
  std::optional<int> break_even_month;
  // The stretches of utilisation, in percent to one decimal, in which colocation costs no more.
  std::vector<std::pair<double, double>> cheaper_at;

  double saving() const { return cloud.total() - colocation.total(); }
};

enum class Verdict { withheld, cloud, colocation, even };

struct Comparison {
  std::array<Outcome, 3> cases;
  Verdict verdict = Verdict::withheld;  // in the expected case
  // Over every pairing of one side's case with the other's, at each of the utilisations.
  double least_saving = 0;
  double greatest_saving = 0;
  std::vector<std::string> unknowns;  // "colocation.recurring.staff: no owner"

  const Outcome& in(Case which) const { return cases.at(static_cast<std::size_t>(which)); }
};

Comparison compare(const Study& study);

}  // namespace migrate::cost
