// What the functions that Python calls have in common. __init__.pyi describes each of them.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <limits>
#include <memory>
#include <optional>
#include <stdexcept>
#include <vector>

namespace nb = nanobind;

namespace streameval {

template <class Element>
using Vector = nb::ndarray<const Element, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
template <class Element>
using Matrix = nb::ndarray<Element, nb::ndim<2>, nb::c_contig, nb::device::cpu>;

constexpr double INF = std::numeric_limits<double>::infinity();

// Lets other threads run, unless the work is too small to be worth queueing for the GIL again.
class Unlocked {
 public:
  static constexpr size_t ALWAYS = std::numeric_limits<size_t>::max();

  static constexpr size_t MIN_ROWS = 1024;

  explicit Unlocked(size_t rows) {
    if (rows >= MIN_ROWS) release_.emplace();
  }

 private:
  std::optional<nb::gil_scoped_release> release_;
};

template <class Container>
nb::bytes bytes_of(const Container& items) {
  return nb::bytes(static_cast<const void*>(items.data()), items.size() * sizeof(items[0]));
}

// A NumPy array of this shape that takes over the container's memory.
template <class Element, class Container>
nb::object to_numpy(Container values, std::initializer_list<size_t> shape) {
  auto owned = std::make_unique<Container>(std::move(values));
  // NumPy wants an address even for no values.
  static Element nothing;
  void* data = owned->data() ? static_cast<void*>(owned->data()) : &nothing;
  const nb::capsule owner(owned.get(), [](void* held) noexcept { delete static_cast<Container*>(held); });
  owned.release();
  return nb::cast(nb::ndarray<nb::numpy, Element>(data, shape, owner));
}

template <class Element>
nb::object to_numpy(std::vector<Element> values) {
  const size_t n = values.size();
  return to_numpy<Element>(std::move(values), {n});
}

inline void require(bool holds, const char* message) {
  if (!holds) throw std::invalid_argument(message);
}

void bind_recipe(nb::module_& module);
void bind_store(nb::module_& module);
void bind_selection(nb::module_& module);
void bind_formulas(nb::module_& module);
void bind_ranking(nb::module_& module);
void bind_csv(nb::module_& module);

}  // namespace streameval
