#pragma once

#include <string>
#include <utility>
#include <variant>

namespace migrate {

// Why something could not be done, in words for the operator.
struct Error {
  std::string message;
};

template <typename T, typename E = Error>
class [[nodiscard]] Result {
 public:
  Result(T value) : held_(std::move(value)) {}
  Result(E error) : held_(std::move(error)) {}

  explicit operator bool() const { return held_.index() == 0; }
  T& operator*() { return std::get<0>(held_); }
  const T& operator*() const { return std::get<0>(held_); }
  T* operator->() { return &**this; }
  const T* operator->() const { return &**this; }
  const E& error() const { return std::get<1>(held_); }

 private:
  std::variant<T, E> held_;
};

// For std::visit with one lambda per alternative.
template <typename... Handlers>
struct Overloaded : Handlers... {
  using Handlers::operator()...;
};
template <typename... Handlers>
Overloaded(Handlers...) -> Overloaded<Handlers...>;

}  // namespace migrate
